#pragma once

#include <gtest/gtest.h>

#include "parallel/thread_policy.hpp"

namespace swiftmargin {

/// A fixture whose executors run `n_threads` real threads, whatever the core count and the load.
class ForcedThreadsTest : public testing::Test {
 protected:
  ForcedThreadsTest() { set_thread_policy(ThreadPolicy::kForced); }
  ~ForcedThreadsTest() override { set_thread_policy(ThreadPolicy::kAutomatic); }
};

}  // namespace swiftmargin

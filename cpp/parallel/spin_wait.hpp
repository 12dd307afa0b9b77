#pragma once

#include <atomic>

#include "base/index.hpp"

namespace swiftmargin {

/// Busy-waits for another thread, and yields the core if that takes long. One for each thread.
class SpinWait {
 public:
  /// Returns once an acquire load of `flag` gives `value`.
  void wait_until_equal(const std::atomic<Index>& flag, Index value);

  /// Total duration of the waits that had to yield: the other thread was probably descheduled.
  [[nodiscard]] double blocked_seconds() const { return blocked_seconds_; }

 private:
  double blocked_seconds_ = 0.0;
};

}  // namespace swiftmargin

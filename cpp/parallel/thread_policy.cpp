#include "parallel/thread_policy.hpp"

#include <array>
#include <atomic>

namespace swiftmargin {
namespace {

std::atomic<ThreadPolicy> current_policy{ThreadPolicy::kAutomatic};
std::array<std::atomic<int>, 3> peak_thread_counts{1, 1, 1};

}  // namespace

ThreadPolicy get_thread_policy() { return current_policy; }

void set_thread_policy(ThreadPolicy policy) {
  current_policy = policy;
  for (auto& peak : peak_thread_counts) peak = 1;
}

int get_peak_thread_count(ParallelRegion region) {
  return peak_thread_counts[static_cast<int>(region)];
}

void record_thread_count(ParallelRegion region, int thread_count) {
  auto& peak = peak_thread_counts[static_cast<int>(region)];
  int previous = peak;
  while (previous < thread_count && !peak.compare_exchange_weak(previous, thread_count)) {
  }
}

}  // namespace swiftmargin

#include "parallel/contention_monitor.hpp"

#include <algorithm>

namespace swiftmargin {

void ContentionMonitor::record_slowdown(double slowdown_seconds, double now) {
  constexpr double kMaxSavedSeconds = 0.01;
  constexpr double kMinSlowdownSeconds = 5e-4;
  constexpr double kWindowSeconds = 0.5;
  constexpr double kMaxInitialBackoffSeconds = 0.2;
  constexpr double kMaxBackoffSeconds = 1.6;

  if (slowdown_seconds < 0.0) {
    saved_seconds_ = std::min(saved_seconds_ - slowdown_seconds, kMaxSavedSeconds);
    if (saved_seconds_ == kMaxSavedSeconds) backoff_seconds_ = 0.0;
  }
  if (slowdown_seconds < kMinSlowdownSeconds) return;
  // Ignore the first slowdown in a window; thread wake-up latency is of the same size.
  if (now - std::max<double>(last_slowdown_time_.exchange(now), backoff_end_) > kWindowSeconds) {
    backoff_seconds_ = 0.0;
    return;
  }
  saved_seconds_ = std::max(saved_seconds_ - slowdown_seconds, 0.0);
  if (saved_seconds_ > 0.0) return;
  const double initial_backoff = std::min(20 * slowdown_seconds, kMaxInitialBackoffSeconds);
  backoff_seconds_ = std::clamp(2 * backoff_seconds_, initial_backoff, kMaxBackoffSeconds);
  backoff_end_ = now + backoff_seconds_;
}

}  // namespace swiftmargin

#pragma once

#include <atomic>

namespace swiftmargin {

/// Detects CPU oversubscription, under which a parallel region waits for a descheduled thread and
/// is slower than serial execution. Once the slowdowns exceed the recent savings, it reports
/// contention for a backoff interval, which doubles for as long as the slowdowns continue.
///
/// Concurrent calls may overwrite one another's updates, which affects only speed.
class ContentionMonitor {
 public:
  /// Whether parallel regions should run serially at wall-clock time `now`, in seconds.
  [[nodiscard]] bool is_contended(double now) const { return now < backoff_end_; }

  /// Records a parallel region that ended at `now` and took `slowdown_seconds` longer than serial
  /// execution would have. A negative value is a saving.
  void record_slowdown(double slowdown_seconds, double now);

 private:
  std::atomic<double> backoff_end_{0.0};
  std::atomic<double> backoff_seconds_{0.0};
  std::atomic<double> last_slowdown_time_{0.0};
  std::atomic<double> saved_seconds_{0.0};
};

}  // namespace swiftmargin

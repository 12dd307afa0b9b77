#pragma once

#include <ctime>

namespace swiftmargin {

[[nodiscard]] inline double read_clock_seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
}

/// Monotonic wall-clock time.
[[nodiscard]] inline double get_wall_seconds() { return read_clock_seconds(CLOCK_MONOTONIC); }

/// CPU time of the calling thread.
[[nodiscard]] inline double get_thread_cpu_seconds() {
  return read_clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

}  // namespace swiftmargin

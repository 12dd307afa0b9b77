#pragma once

#include <cstdint>

// Process-wide control and counters for tests. No result of the core depends on the policy, which
// is what those tests check.
namespace swiftmargin {

enum class ThreadPolicy : std::uint8_t {
  kAutomatic,  ///< Executor uses at most one thread per core, and one thread under contention.
  kSerial,     ///< Every task runs on the calling thread.
  kForced,     ///< `n_threads` threads run tasks, whatever the core count and the load.
};

[[nodiscard]] ThreadPolicy get_thread_policy();

/// Also resets the peak thread counts to 1.
void set_thread_policy(ThreadPolicy policy);

enum class ParallelRegion : std::uint8_t {
  kLoop,        ///< Executor::run, and the loops and reductions built on it.
  kConcurrent,  ///< Executor::try_run_concurrently.
  kScheduler,   ///< schedule_tasks.
};

/// The largest number of distinct threads that ran tasks in one region of this kind.
[[nodiscard]] int get_peak_thread_count(ParallelRegion region);

void record_thread_count(ParallelRegion region, int thread_count);

}  // namespace swiftmargin

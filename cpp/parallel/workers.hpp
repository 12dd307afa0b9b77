#pragma once

#include <functional>

#include "parallel/cancellation.hpp"

// Fork-join primitives for Executor and the scheduler. Each calls `worker(0)` on the calling thread
// and `worker(1)` to `worker(worker_count - 1)` on other threads, polls for interrupts until all
// have returned, and rethrows the first exception. Each returns the number of threads used.
namespace swiftmargin {

/// Uses OpenMP's thread pool, which starts fast. Parallel regions inside a worker are serial. If
/// OpenMP grants fewer threads than `worker_count`, some run several workers in sequence.
int run_workers_on_pool(int worker_count, CancellationToken& token,
                        const std::function<void(int)>& worker);

/// Creates a thread for each worker, so that each can start parallel regions of its own.
int run_workers_on_new_threads(int worker_count, CancellationToken& token,
                               const std::function<void(int)>& worker);

}  // namespace swiftmargin

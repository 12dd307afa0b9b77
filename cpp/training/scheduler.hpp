#pragma once

#include <functional>

#include "base/index.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// Runs independent problems, such as classes, labels or folds: calls `task(index, task_executor)`
/// for each index in [0, task_count).
///
/// Each task is single-threaded while there are enough tasks for all threads, and the remaining
/// tasks divide the threads among them. A task's thread count depends only on its index,
/// `task_count` and `executor.n_threads()`, so results are reproducible. Neither the core count nor
/// contention limits how many tasks run at once, so tasks may block on I/O.
///
/// The first exception cancels the other tasks, and is rethrown once they have returned.
void schedule_tasks(Index task_count, const Executor& executor,
                    const std::function<void(Index, const Executor&)>& task);

}  // namespace swiftmargin

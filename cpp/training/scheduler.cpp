#include "training/scheduler.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "parallel/thread_policy.hpp"
#include "parallel/workers.hpp"

namespace swiftmargin {
namespace {

/// Runs the tasks in [begin, end) on workers that divide the executor's threads evenly.
void run_batch(Index begin, Index end, const Executor& executor,
               const std::function<void(Index, const Executor&)>& task) {
  const int n_threads = executor.n_threads();
  const auto worker_count = static_cast<int>(std::min<Index>(end - begin, n_threads));
  // Workers differ in thread count only when each has exactly one task.
  const auto run_task = [&](Index index) {
    const bool has_extra_thread = index - begin < n_threads % worker_count;
    executor.check_cancelled();
    task(index,
         executor.with_thread_count((n_threads / worker_count) + (has_extra_thread ? 1 : 0)));
  };
  if (worker_count <= 1 || get_thread_policy() == ThreadPolicy::kSerial) {
    for (Index index = begin; index < end; ++index) run_task(index);
    return;
  }

  std::atomic<Index> next_index{begin + worker_count};
  const auto run_worker = [&](int worker) {
    for (Index index = begin + worker; index < end; index = next_index++) run_task(index);
  };
  // OpenMP serializes nested regions, and its idle threads spin, which is costly without a core.
  const bool can_use_pool =
      worker_count == n_threads && worker_count <= omp_get_num_procs() && omp_in_parallel() == 0;
  const auto run_workers = can_use_pool ? run_workers_on_pool : run_workers_on_new_threads;
  record_thread_count(ParallelRegion::kScheduler,
                      run_workers(worker_count, executor.cancellation_token(), run_worker));
}

}  // namespace

void schedule_tasks(Index task_count, const Executor& executor,
                    const std::function<void(Index, const Executor&)>& task) {
  // A second batch waits for the whole first one, which is faster only if each of its tasks gets at
  // least two threads.
  const Index remainder = task_count % executor.n_threads();
  const Index split = 2 * remainder <= executor.n_threads() ? task_count - remainder : task_count;
  run_batch(0, split, executor, task);
  run_batch(split, task_count, executor, task);
}

}  // namespace swiftmargin

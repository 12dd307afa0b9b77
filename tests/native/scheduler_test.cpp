#include "training/scheduler.hpp"

#include <latch>
#include <stdexcept>
#include <thread>

#include "forced_threads.hpp"

namespace swiftmargin {
namespace {

using SchedulerTest = ForcedThreadsTest;

std::vector<int> get_task_thread_counts(Index task_count, int n_threads) {
  std::vector<int> counts(task_count);
  schedule_tasks(task_count, Executor(n_threads), [&](Index task, const Executor& executor) {
    counts[task] += executor.n_threads();
  });
  return counts;
}

TEST_F(SchedulerTest, ThreadCountsAreIndependentOfPolicy) {
  using Counts = std::vector<int>;
  for (const auto policy : {ThreadPolicy::kAutomatic, ThreadPolicy::kSerial}) {
    set_thread_policy(policy);
    EXPECT_EQ(get_task_thread_counts(0, 4), Counts{});
    EXPECT_EQ(get_task_thread_counts(1, 4), Counts{4});
    EXPECT_EQ(get_task_thread_counts(3, 1), (Counts{1, 1, 1}));
    EXPECT_EQ(get_task_thread_counts(3, 4), (Counts{2, 1, 1}));
    EXPECT_EQ(get_task_thread_counts(3, 8), (Counts{3, 3, 2}));
    EXPECT_EQ(get_task_thread_counts(6, 4), (Counts{1, 1, 1, 1, 2, 2}));
    EXPECT_EQ(get_task_thread_counts(7, 4), Counts(7, 1));
    EXPECT_EQ(get_task_thread_counts(1000, 2), Counts(1000, 1));
  }
}

TEST_F(SchedulerTest, TasksUseAllThreadsAtOnce) {
  // The latch opens only if 3 tasks run 2 threads each at the same time.
  std::latch latch(6);
  schedule_tasks(3, Executor(6), [&](Index, const Executor& executor) {
    executor.run(executor.n_threads(), [&](Index) { latch.arrive_and_wait(); });
  });
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kScheduler), 3);
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop), 2);
}

TEST_F(SchedulerTest, ExceptionCancelsRunningAndPendingTasks) {
  for (const int n_threads : {2, 16}) {
    std::atomic<int> started_count{0};
    const auto task = [&](Index index, const Executor& executor) {
      ++started_count;
      if (index == 1) throw std::range_error("cause");
      while (true) {
        executor.check_cancelled();
        std::this_thread::yield();
      }
    };
    EXPECT_THROW(schedule_tasks(100, Executor(n_threads), task), std::range_error);
    EXPECT_LE(started_count, n_threads);
  }
}

}  // namespace
}  // namespace swiftmargin

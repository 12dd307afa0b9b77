#include "parallel/executor.hpp"

#include <omp.h>

#include <cmath>
#include <numbers>
#include <set>
#include <stdexcept>
#include <thread>

#include "forced_threads.hpp"
#include "parallel/contention_monitor.hpp"

namespace swiftmargin {
namespace {

using ExecutorTest = ForcedThreadsTest;

void poll_until_cancelled(const Executor& executor) {
  while (true) {
    executor.check_cancelled();
    std::this_thread::yield();
  }
}

TEST_F(ExecutorTest, ChunksCoverEachItemOnce) {
  for (const auto policy : {ThreadPolicy::kForced, ThreadPolicy::kAutomatic}) {
    set_thread_policy(policy);
    for (const Index item_count : {0, 1, 17, 1000, 100'003}) {
      std::vector<int> visit_counts(item_count);
      Executor(5).for_each_chunk(item_count, 100.0, [&](Index begin, Index end) {
        for (Index item = begin; item < end; ++item) ++visit_counts[item];
      });
      EXPECT_EQ(visit_counts, std::vector<int>(item_count, 1));
    }
  }
}

TEST_F(ExecutorTest, ExplicitThreadCountOverridesOpenMpDefault) {
  const int default_count = get_default_thread_count();
  omp_set_num_threads(1);
  std::vector<std::thread::id> threads(20);

  Executor(5).run(20, [&](Index task) { threads[task] = std::this_thread::get_id(); });

  EXPECT_EQ(get_default_thread_count(), 1);
  omp_set_num_threads(default_count);
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 5U);
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop), 5);
}

TEST_F(ExecutorTest, ReductionsAreBitwiseIndependentOfPolicy) {
  constexpr Index kItemCount = 100'000;
  // Returns the harmonic sum from sum_chunks, then its even and odd terms from sum_vectors.
  const auto compute_sums = [] {
    const Executor executor(7);
    std::vector<double> sums{0.0, 10.0, 20.0};
    sums[0] = executor.sum_chunks(kItemCount, 10.0, [](Index begin, Index end) {
      double sum = 0.0;
      for (Index item = begin; item < end; ++item) sum += 1.0 / static_cast<double>(item + 1);
      return sum;
    });
    executor.sum_vectors(kItemCount, 10.0, std::span(sums).subspan(1),
                         [](Index begin, Index end, double* sum) {
                           for (Index item = begin; item < end; ++item) {
                             sum[item % 2] += 1.0 / static_cast<double>(item + 1);
                           }
                         });
    return sums;
  };

  const std::vector<double> threaded = compute_sums();
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop), 7);
  set_thread_policy(ThreadPolicy::kSerial);
  EXPECT_EQ(compute_sums(), threaded);
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop), 1);

  const double harmonic_sum = std::log(kItemCount) + std::numbers::egamma + (0.5 / kItemCount);
  EXPECT_NEAR(threaded[0], harmonic_sum, 1e-10);
  EXPECT_NEAR(threaded[1] + threaded[2], 30.0 + harmonic_sum, 1e-10);
}

TEST_F(ExecutorTest, NestedExceptionCancelsOtherTasks) {
  const Executor executor(3);
  const auto inner_task = [&](Index task) {
    if (task == 0) throw std::range_error("cause");
  };
  const auto outer_task = [&](Index task) {
    if (task != 1) poll_until_cancelled(executor);
    executor.run(3, inner_task);
  };
  EXPECT_THROW(executor.run(3, outer_task), std::range_error);
}

TEST_F(ExecutorTest, IdleCallerPollsForInterrupts) {
  const auto caller = std::this_thread::get_id();
  const Executor executor(2, [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    throw std::range_error("interrupt");
  });
  const auto task = [&](Index index) {
    if (index == 1) poll_until_cancelled(executor);
  };
  EXPECT_THROW(executor.run(2, task), std::range_error);
}

TEST_F(ExecutorTest, ConcurrentTasksCanWaitForEachOther) {
  constexpr int kTaskCount = 4;
  std::atomic<Index> counter{0};
  const auto task = [&](int index, SpinWait& spin_wait) {
    for (Index value = index; value < 5 * kTaskCount; value += kTaskCount) {
      spin_wait.wait_until_equal(counter, value);
      ++counter;
    }
  };

  EXPECT_TRUE(Executor(kTaskCount).try_run_concurrently(kTaskCount, task));
  EXPECT_EQ(counter, 5 * kTaskCount);
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kConcurrent), kTaskCount);
}

TEST(Executor, ConcurrentTasksNeedEnoughCores) {
  const int task_count = omp_get_num_procs() + 1;
  EXPECT_FALSE(Executor(task_count).try_run_concurrently(task_count, [](int, SpinWait&) {
    ADD_FAILURE() << "No task may start.";
  }));
}

TEST(ContentionMonitor, RepeatedSlowdownsDoubleTheBackoff) {
  ContentionMonitor monitor;
  monitor.record_slowdown(0.005, 100.0);
  EXPECT_FALSE(monitor.is_contended(100.0));

  monitor.record_slowdown(0.005, 100.1);
  EXPECT_TRUE(monitor.is_contended(100.19));
  EXPECT_FALSE(monitor.is_contended(100.21));

  monitor.record_slowdown(0.005, 100.3);
  EXPECT_TRUE(monitor.is_contended(100.49));
  EXPECT_FALSE(monitor.is_contended(100.51));
}

TEST(ContentionMonitor, SavingsOffsetSlowdowns) {
  ContentionMonitor monitor;
  monitor.record_slowdown(-0.008, 100.0);
  monitor.record_slowdown(0.005, 100.1);
  monitor.record_slowdown(0.005, 100.2);
  EXPECT_FALSE(monitor.is_contended(100.2));
}

}  // namespace
}  // namespace swiftmargin

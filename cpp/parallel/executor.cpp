#include "parallel/executor.hpp"

#include <omp.h>

#include <cmath>
#include <utility>

#include "base/buffer.hpp"
#include "parallel/cancellation.hpp"
#include "parallel/clock.hpp"
#include "parallel/contention_monitor.hpp"
#include "parallel/thread_policy.hpp"
#include "parallel/workers.hpp"

namespace swiftmargin {
namespace {

constexpr double kMinTaskWork = 2e4;
constexpr double kMaxTaskWork = 2e6;

ContentionMonitor contention_monitor;

/// How many of `requested_count` threads a parallel region should use now.
int limit_thread_count(Index requested_count) {
  const ThreadPolicy policy = get_thread_policy();
  if (requested_count <= 1 || policy == ThreadPolicy::kSerial) return 1;
  if (policy == ThreadPolicy::kForced) return static_cast<int>(requested_count);
  if (contention_monitor.is_contended(get_wall_seconds())) return 1;
  return static_cast<int>(std::min<Index>(requested_count, omp_get_num_procs()));
}

/// Reports a parallel region that began at `start` and would have taken one thread
/// `serial_seconds`.
void record_duration(double start, double serial_seconds) {
  if (get_thread_policy() != ThreadPolicy::kAutomatic) return;
  const double now = get_wall_seconds();
  contention_monitor.record_slowdown(now - start - serial_seconds, now);
}

struct alignas(64) TaskRange {
  std::atomic<Index> next;
  Index end;
};

/// Runs the tasks in [begin, end) with work stealing. Each worker starts with a contiguous range,
/// whose data is usually still in its cache from the previous loop.
void run_in_parallel(Index begin, Index end, int worker_count, CancellationToken& token,
                     const std::function<void(Index)>& task) {
  std::vector<TaskRange> ranges(worker_count);
  for (int worker = 0; worker < worker_count; ++worker) {
    ranges[worker].next = begin + ((end - begin) * worker / worker_count);
    ranges[worker].end = begin + ((end - begin) * (worker + 1) / worker_count);
  }
  // Stealing could leave a forced thread without a task.
  const int ranges_per_worker = get_thread_policy() == ThreadPolicy::kForced ? 1 : worker_count;
  const double start = get_wall_seconds();
  std::atomic<double> task_seconds{0.0};
  std::atomic<int> active_count{0};
  const int thread_count = run_workers_on_pool(worker_count, token, [&](int worker) {
    // Measured within the region, whose barriers spin while they wait for a descheduled thread.
    const double cpu_start = get_thread_cpu_seconds();
    bool has_run_task = false;
    for (int offset = 0; offset < ranges_per_worker; ++offset) {
      TaskRange& range = ranges[(worker + offset) % worker_count];
      for (Index index = range.next++; index < range.end; index = range.next++) {
        token.check_cancelled();
        task(index);
        has_run_task = true;
      }
    }
    if (has_run_task) ++active_count;
    task_seconds += get_thread_cpu_seconds() - cpu_start;
  });
  token.check_cancelled();
  record_thread_count(ParallelRegion::kLoop, std::min<int>(thread_count, active_count));
  record_duration(start, task_seconds);
}

}  // namespace

int get_default_thread_count() { return omp_get_max_threads(); }

Executor::Executor(int n_threads, std::function<void()> check_interrupt)
    : n_threads_(n_threads),
      token_(std::make_shared<CancellationToken>(std::move(check_interrupt))) {}

Executor Executor::with_thread_count(int n_threads) const {
  Executor copy = *this;
  copy.n_threads_ = n_threads;
  return copy;
}

void Executor::check_cancelled() const { token_->check_cancelled(); }

void Executor::run(Index task_count, const std::function<void(Index)>& task) const {
  for (Index index = 0; index < task_count; ++index) {
    // Checked before each serial task, because contention may end during the loop.
    const int worker_count = limit_thread_count(std::min<Index>(task_count - index, n_threads_));
    if (worker_count > 1) {
      run_in_parallel(index, task_count, worker_count, *token_, task);
      return;
    }
    check_cancelled();
    task(index);
  }
}

bool Executor::try_run_concurrently(int task_count,
                                    const std::function<void(int, SpinWait&)>& task) const {
  if (limit_thread_count(task_count) < task_count) return false;
  const double start = get_wall_seconds();
  double busy_seconds = -1.0;
#pragma omp parallel num_threads(task_count)
  if (omp_get_num_threads() == task_count) {
    SpinWait spin_wait;
    const double task_start = get_wall_seconds();
    const double cpu_start = get_thread_cpu_seconds();
    task(omp_get_thread_num(), spin_wait);
    if (omp_get_thread_num() == 0) {
      busy_seconds = std::clamp(get_wall_seconds() - task_start - spin_wait.blocked_seconds(), 0.0,
                                get_thread_cpu_seconds() - cpu_start);
    }
  }
  if (busy_seconds < 0.0) return false;
  record_thread_count(ParallelRegion::kConcurrent, task_count);
  constexpr double kTypicalSpeedup = 1.5;
  record_duration(start, kTypicalSpeedup * busy_seconds);
  return true;
}

Executor::Partition::Partition(Index item_count, double work_per_item) : item_count(item_count) {
  const double total_work = static_cast<double>(item_count) * work_per_item;
  const double chunk_work = std::clamp(total_work / 64, kMinTaskWork, kMaxTaskWork);
  const Index target_size =
      16 * static_cast<Index>(std::ceil(chunk_work / std::max(work_per_item, 0.01) / 16));
  count = std::max<Index>((item_count + (target_size / 2)) / target_size, 1);
  chunk_size = 16 * ((item_count + (16 * count) - 1) / (16 * count));
}

void Executor::sum_vectors(Index item_count, double work_per_item, std::span<double> total,
                           const std::function<void(Index, Index, double*)>& body) const {
  const Index length = std::ssize(total);
  const double min_range_work = kMinTaskWork + (3.0 * static_cast<double>(length));
  const auto range_count = static_cast<Index>(std::clamp<double>(
      static_cast<double>(item_count) * work_per_item / min_range_work, 1, n_threads_));
  std::vector<Buffer<double>> sums(range_count);
  run(range_count, [&](Index range) {
    sums[range] = range == 0 ? Buffer<double>(total) : Buffer<double>(length);
    body(item_count * range / range_count, item_count * (range + 1) / range_count,
         sums[range].data());
  });
  if (range_count == 1) return;
  for_each_chunk(length, 0.3 * static_cast<double>(range_count), [&](Index begin, Index end) {
    for (Index range = 1; range < range_count; ++range) {
      for (Index index = begin; index < end; ++index) total[index] += sums[range][index];
    }
  });
}

}  // namespace swiftmargin

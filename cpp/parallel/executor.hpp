#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "parallel/spin_wait.hpp"

namespace swiftmargin {

class CancellationToken;

/// OpenMP's default, so OMP_NUM_THREADS and threadpoolctl apply. They do not limit an Executor.
[[nodiscard]] int get_default_thread_count();

/// Parallel loops and reductions for one call into the core, with cancellation.
///
/// Work is partitioned into tasks by its size and `n_threads` alone, and partial sums are added in
/// task order. Results are therefore bitwise independent of which threads run the tasks, and the
/// executor uses fewer threads when there are fewer cores or the cores are oversubscribed.
/// `work` arguments are cost estimates. One unit is one entry of a sparse row, about a nanosecond.
class Executor {
 public:
  /// `check_interrupt` throws to cancel the call. Only the constructing thread calls it.
  explicit Executor(int n_threads, std::function<void()> check_interrupt = {});

  [[nodiscard]] int n_threads() const { return n_threads_; }
  [[nodiscard]] CancellationToken& cancellation_token() const { return *token_; }

  /// An executor with another thread count and the same cancellation token.
  [[nodiscard]] Executor with_thread_count(int n_threads) const;

  /// A single-threaded executor with the same cancellation token, for use inside a task.
  [[nodiscard]] Executor make_serial() const { return with_thread_count(1); }

  /// Throws if the call is cancelled. Long loops call it about once per millisecond.
  void check_cancelled() const;

  /// Calls `task(0)` to `task(task_count - 1)`. The first exception cancels the call, and is
  /// rethrown once the running tasks have returned.
  void run(Index task_count, const std::function<void(Index)>& task) const;

  /// Calls `task(0, ...)` to `task(task_count - 1, ...)` on a thread each, so they may wait for one
  /// another. They must not throw. Returns false without calling any if too few cores are free.
  [[nodiscard]] bool try_run_concurrently(int task_count,
                                          const std::function<void(int, SpinWait&)>& task) const;

  /// Calls `body(begin, end)` on chunks of [0, item_count).
  template <class Body>
  void for_each_chunk(Index item_count, double work_per_item, const Body& body) const {
    const Partition chunks(item_count, work_per_item);
    run(chunks.count, [&](Index chunk) { body(chunks.begin(chunk), chunks.begin(chunk + 1)); });
  }

  /// Returns the sum of `body(begin, end)` over one or more chunks of [0, item_count).
  template <class Body>
  [[nodiscard]] auto sum_chunks(Index item_count, double work_per_item, const Body& body) const {
    const Partition chunks(item_count, work_per_item);
    std::vector<decltype(body(Index{}, Index{}))> sums(chunks.count);
    run(chunks.count,
        [&](Index chunk) { sums[chunk] = body(chunks.begin(chunk), chunks.begin(chunk + 1)); });
    for (Index chunk = 1; chunk < chunks.count; ++chunk) sums[0] += sums[chunk];
    return sums[0];
  }

  /// Vector reduction. Calls `body(begin, end, sum)` on ranges of [0, item_count), and adds to
  /// `total` whatever the calls add to `sum`. Each range but the first needs a private vector, so
  /// there are only as many ranges as the work amortizes.
  void sum_vectors(Index item_count, double work_per_item, std::span<double> total,
                   const std::function<void(Index, Index, double*)>& body) const;

 private:
  /// Chunks that are large enough to amortize waking a thread, and begin at multiples of 16 items.
  struct Partition {
    Partition(Index item_count, double work_per_item);
    [[nodiscard]] Index begin(Index chunk) const {
      return std::min(chunk * chunk_size, item_count);
    }
    Index item_count, chunk_size, count;
  };

  int n_threads_;
  std::shared_ptr<CancellationToken> token_;
};

}  // namespace swiftmargin

#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/buffer.hpp"
#include "solvers/dual_ascent/epoch.hpp"
#include "solvers/dual_ascent/row_split.hpp"

namespace swiftmargin::dual_ascent {

/// An epoch in which each thread takes the steps of its own rows, on its own replica of the
/// weights.
///
/// After each batch the threads exchange their updates: the multiples of sparse rows, which the
/// others add again, or the change of the weights for dense rows. That schedule is fixed, so
/// results do not depend on timing, and one thread can run all workers if too few cores are free.
///
/// Beyond the functions in epoch.hpp, the update provides:
///
///   create_replica(weights)       a copy that works on other weights
///   record_remote_step(multiple)  accounts for another replica's step, apart from the weights
///   merge_replica(replica)        adds the replica's sums after the epoch
template <class CoordinateUpdate>
class RowParallelEpoch {
 public:
  using Message = typename CoordinateUpdate::Message;

  /// `update` works on `weights`, and is the first replica.
  RowParallelEpoch(const Matrix& matrix, RowSplit split, CoordinateUpdate& update,
                   std::span<Message> weights)
      : matrix_(matrix), batch_size_(split.batch_size), workers_(split.worker_count) {
    replicas_.reserve(split.worker_count - 1);
    for (Worker& worker : workers_) {
      if (&worker == workers_.data()) {
        worker.weights = Buffer<Message>(weights);
        worker.update = &update;
      } else {
        worker.weights = Buffer<Message>(std::ssize(weights));
        std::ranges::copy(weights, worker.weights.data());
        worker.update = &replicas_.emplace_back(update.create_replica(worker.weights.data()));
      }
      if (!matrix.is_dense()) continue;
      for (Slot& slot : worker.slots) slot.change = Buffer<double>(std::ssize(weights));
    }
  }

  /// Runs in segments of a few milliseconds, between which it can be cancelled.
  void visit_rows(RowIndices order, const Executor& executor) {
    for_each_segment(matrix_, order, executor, [&](RowIndices segment) {
      matrix_.visit([&](const auto& rows) { run_segment(rows, segment, executor); });
    });
  }

  void merge_replicas() {
    for (const CoordinateUpdate& replica : replicas_) workers_[0].update->merge_replica(replica);
  }

 private:
  /// The updates of one batch.
  struct alignas(64) Slot {
    std::atomic<Index> round{-1};
    std::array<double, kMaxBatchSize> multiples{};
    Buffer<double> change;  ///< Of the weights. Only for dense rows.
  };

  struct Worker {
    CoordinateUpdate* update = nullptr;
    Buffer<Message> weights;
    /// No worker gets more than one round ahead, so a slot is read before it is overwritten.
    std::array<Slot, 2> slots;
  };

  template <class Rows>
  void run_segment(const Rows& rows, RowIndices order, const Executor& executor) {
    const auto worker_count = static_cast<int>(workers_.size());
    const Index round_count = ((std::ssize(order) - 1) / (batch_size_ * worker_count)) + 1;
    // Each worker iterates over every worker's part of the rows.
    std::vector<std::vector<AlignedStream<Rows>>> streams(worker_count);
    const auto run_stage = [&](int worker, Index stage, SpinWait& spin_wait) {
      for (int part = 0; part < worker_count && stage == 0; ++part) {
        const Index begin = std::ssize(order) * part / worker_count;
        const Index end = std::ssize(order) * (part + 1) / worker_count;
        streams[worker].push_back(
            {{rows, order.subspan(begin, end - begin), uncancellable_executor_}});
      }
      for (int sender = 0; sender < worker_count && stage > 0; ++sender) {
        if (sender == worker) continue;
        receive_batch(workers_[worker], workers_[sender], first_round_ + stage - 1,
                      streams[worker][sender].stream, spin_wait);
      }
      if (stage < round_count)
        take_steps(workers_[worker], first_round_ + stage, streams[worker][worker].stream);
    };
    for (auto& worker_streams : streams) worker_streams.reserve(worker_count);
    run_stages(worker_count, round_count + 1, executor, run_stage);
    first_round_ += round_count;
  }

  template <class Stream>
  [[gnu::flatten, gnu::noinline]] void take_steps(Worker& worker, Index round, Stream& stream) {
    Slot& slot = worker.slots[round % 2];
    auto change = Eigen::ArrayXd::Map(slot.change.data(), slot.change.size());
    const auto weights = Eigen::ArrayXd::Map(worker.weights[0].data(), slot.change.size());
    change = weights;
    std::array<double, kMaxBatchSize> multiples{};
    for (Index k = 0; k < batch_size_ && stream.has_row(); ++k, stream.advance()) {
      multiples[k] = update_row(*worker.update, stream)[0];
    }
    change = weights - change;
    slot.multiples = multiples;
    slot.round.store(round, std::memory_order_release);
  }

  template <class Stream>
  [[gnu::flatten, gnu::noinline]] void receive_batch(Worker& worker, const Worker& sender,
                                                     Index round, Stream& stream,
                                                     SpinWait& spin_wait) {
    const Slot& slot = sender.slots[round % 2];
    if (slot.round.load(std::memory_order_acquire) != round) {
      spin_wait.wait_until_equal(slot.round, round);
    }
    for (Index k = 0; k < batch_size_; ++k) {
      const Message multiple(slot.multiples[k]);
      worker.update->record_remote_step(multiple);
      if (Stream::Row::kDense || !stream.has_row()) continue;
      if (!is_zero(multiple)) worker.update->add_row(stream.row(), multiple);
      stream.advance();
    }
    Eigen::ArrayXd::Map(worker.weights[0].data(), slot.change.size()) +=
        Eigen::ArrayXd::Map(slot.change.data(), slot.change.size());
  }

  /// Avoids false sharing between the workers' streams.
  template <class Rows>
  struct alignas(64) AlignedStream {
    RowStream<Rows> stream;
  };

  const Matrix& matrix_;
  Index batch_size_;
  std::vector<Worker> workers_;
  std::vector<CoordinateUpdate> replicas_;
  Index first_round_ = 0;               ///< Of the current segment.
  Executor uncancellable_executor_{1};  ///< A worker that threw would leave the others waiting.
};

}  // namespace swiftmargin::dual_ascent

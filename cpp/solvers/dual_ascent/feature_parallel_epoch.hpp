#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "matrix/column_split.hpp"
#include "solvers/dual_ascent/epoch.hpp"

namespace swiftmargin::dual_ascent {

/// The rows of one message: as many as fit in a cache line.
inline constexpr Index kBatchRows = 3;

/// An epoch in which each thread owns a shard of the columns. All publish their partial products,
/// and thread 0 takes the coordinate steps and publishes the row multiples (see epoch.hpp).
///
/// To hide the latency of a message, rows go through a pipeline in batches, and a product misses
/// the updates of its own batch and of the one or two before. That schedule is fixed, so results do
/// not depend on timing, and one thread can run all shards if too few cores are free.
template <class Rows, class CoordinateUpdate>
class FeatureParallelEpoch {
 public:
  FeatureParallelEpoch(const Rows& rows, const ColumnSplit& split, RowIndices order,
                       CoordinateUpdate& update)
      : rows_(rows),
        split_(split),
        order_(order),
        update_(update),
        stage_count_(((std::ssize(order) + kBatchRows - 1) / kBatchRows) + 2),
        ring_buffers_(split.shard_count()) {}

  void run(const Executor& executor) {
    std::vector<ShardWorker> workers;
    workers.reserve(split_.shard_count());
    for (int shard = 0; shard < split_.shard_count(); ++shard) workers.emplace_back(*this, shard);
    run_stages(split_.shard_count(), stage_count_, executor,
               [&](int shard, Index stage, SpinWait& spin_wait) {
                 workers[shard].run_stage(stage, spin_wait);
               });
  }

 private:
  using Message = typename CoordinateUpdate::Message;
  using Messages = std::array<Message, kBatchRows>;

  struct alignas(64) Slot {
    std::atomic<Index> batch{-1};
    Messages messages;
  };

  /// No worker gets more than three batches ahead, so a slot is read before it is overwritten.
  static constexpr Index kSlotCount = 8;
  using RingBuffer = std::array<Slot, kSlotCount>;

  class alignas(128) ShardWorker {
   public:
    ShardWorker(FeatureParallelEpoch& epoch, int shard)
        : epoch_(epoch),
          shard_(shard),
          rows_(epoch.split_.select_shard(epoch.rows_, shard)),
          stream_(rows_, epoch.order_, epoch.uncancellable_executor_) {}

    [[gnu::flatten, gnu::noinline]] void run_stage(Index stage, SpinWait& spin_wait) {
      if (shard_ == 0) {
        compute_products(stage, local_products_[stage % 2].data(), epoch_.get_slot(1, stage - 1));
        if (epoch_.get_batch_size(stage - 1) > 0) take_steps(stage - 1, spin_wait);
        return;
      }
      if (epoch_.get_batch_size(stage) > 0) {
        Messages products;
        compute_products(stage, products.data(), epoch_.get_slot(0, stage - 2));
        publish(stage, products);
      }
      if (epoch_.get_batch_size(stage - 2) > 0)
        add_rows(stage - 2, receive(0, stage - 2, spin_wait));
    }

   private:
    void compute_products(Index batch, Message* products, const Slot& next_slot) {
      for (Index k = 0; k < epoch_.get_batch_size(batch); ++k, stream_.advance()) {
        if (shard_ == 0) epoch_.update_.prefetch(stream_.index(stream_.kPrefetchDistance));
        if (k + 1 == kBatchRows) __builtin_prefetch(&next_slot);
        products[k] = epoch_.update_.compute_product(stream_);
      }
    }

    void take_steps(Index batch, SpinWait& spin_wait) {
      Messages& messages = local_products_[batch % 2];
      for (int shard = 1; shard < epoch_.split_.shard_count(); ++shard) {
        const Messages& partial_products = receive(shard, batch, spin_wait);
        for (Index k = 0; k < epoch_.get_batch_size(batch); ++k) messages[k] += partial_products[k];
      }
      for (Index k = 0; k < epoch_.get_batch_size(batch); ++k) {
        messages[k] =
            epoch_.update_.take_step(epoch_.order_[(batch * kBatchRows) + k], messages[k]);
      }
      publish(batch, messages);
      add_rows(batch, messages);
    }

    void add_rows(Index batch, const Messages& multiples) {
      for (Index k = 0; k < epoch_.get_batch_size(batch); ++k) {
        if (is_zero(multiples[k])) continue;
        epoch_.update_.add_row(rows_.row(epoch_.order_[(batch * kBatchRows) + k]), multiples[k]);
      }
    }

    void publish(Index batch, const Messages& messages) {
      Slot& slot = epoch_.get_slot(shard_, batch);
      std::copy_n(messages.begin(), epoch_.get_batch_size(batch), slot.messages.begin());
      slot.batch.store(batch, std::memory_order_release);
    }

    const Messages& receive(int sender, Index batch, SpinWait& spin_wait) {
      const Slot& slot = epoch_.get_slot(sender, batch);
      if (slot.batch.load(std::memory_order_acquire) != batch) {
        spin_wait.wait_until_equal(slot.batch, batch);
      }
      return slot.messages;
    }

    FeatureParallelEpoch& epoch_;
    int shard_;
    Rows rows_;
    RowStream<Rows> stream_;
    std::array<Messages, 2> local_products_;
  };

  [[nodiscard]] Index get_batch_size(Index batch) const {
    return batch < 0 ? 0 : std::min(kBatchRows, std::ssize(order_) - (batch * kBatchRows));
  }
  Slot& get_slot(int sender, Index batch) {
    return ring_buffers_[sender][(batch + kSlotCount) % kSlotCount];
  }

  Rows rows_;
  const ColumnSplit& split_;
  RowIndices order_;
  CoordinateUpdate& update_;
  Index stage_count_;
  std::vector<RingBuffer> ring_buffers_;
  Executor uncancellable_executor_{1};  ///< A worker that threw would leave the others waiting.
};

template <class CoordinateUpdate>
void run_feature_parallel_epoch(const Matrix& matrix, const ColumnSplit& split, RowIndices order,
                                CoordinateUpdate& update, const Executor& executor) {
  matrix.visit([&]<class Rows>(const Rows& rows) {
    if constexpr (!Rows::Row::kDense) {
      for_each_segment(matrix, order, executor, [&](RowIndices segment) {
        FeatureParallelEpoch(rows, split, segment, update).run(executor);
      });
    }
  });
}

/// The number of shards to use. A shard's part of a row must be long enough to amortize a message,
/// and rows must be far from parallel: the steps that a product misses must together move its score
/// by less than its own step does.
[[nodiscard]] inline int choose_shard_count(const Dataset& data, RowIndices rows, int n_threads) {
  const Matrix& matrix = data.matrix();
  const auto shard_count =
      static_cast<int>(std::min<double>(n_threads, matrix.get_entries_per_row() / 80));
  const double work = static_cast<double>(rows.size()) * matrix.estimate_row_work();
  if (shard_count < 2 || !ColumnSplit::is_supported(data) || work < 3e5 || rows.size() < 100) {
    return 1;
  }
  // Splitting unsorted rows copies all of them, a cost that a fit on a subset cannot amortize.
  if (!data.has_sorted_indices() && 2 * std::ssize(rows) < data.n_rows()) return 1;
  return 3 * kBatchRows * estimate_row_cosine(data, rows) < 1.0 ? shard_count : 1;
}

}  // namespace swiftmargin::dual_ascent

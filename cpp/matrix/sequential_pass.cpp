#include "matrix/sequential_pass.hpp"

#include <array>
#include <atomic>
#include <vector>

#include "matrix/column_split.hpp"
#include "matrix/multioutput_products.hpp"
#include "matrix/row_block.hpp"

namespace swiftmargin {
namespace {

/// A shard's part of a row must touch this many weights, to amortize two messages.
constexpr double kMinShardWeights = 1500.0;

/// A pass can be cancelled after touching about this many weights.
constexpr double kSegmentWeights = 2e7;

/// Dense rows that touch fewer weights gain nothing from blocks, nor blocks from threads.
constexpr Index kMinBlockedWeights = 200;
constexpr Index kMinThreadedWeights = 400'000;

/// Runs one row at a time on shards of the columns. Shard 0 also takes the steps.
class ShardedPass {
 public:
  ShardedPass(std::vector<Matrix> shards, const SequentialPass& pass)
      : shards_(std::move(shards)),
        pass_(pass),
        // The padding keeps the shards' values in different cache lines.
        values_(pass.output_count + 16, std::ssize(shards_) + 1),
        flags_(shards_.size()) {}

  void run(RowIndices order, const Executor& executor) {
    const auto shard_count = static_cast<int>(shards_.size());
    for (Flag& flag : flags_) flag.step = -1;
    const auto run_concurrently = [&](int shard, SpinWait& spin_wait) {
      run_shard(order, shard, spin_wait);
    };
    if (shard_count > 1 && executor.try_run_concurrently(shard_count, run_concurrently)) return;
    for (const Index row : order) {
      for (int shard = 0; shard < shard_count; ++shard) multiply(shard, row);
      take_step(row);
      for (int shard = 0; shard < shard_count; ++shard) add(shard, row);
    }
  }

 private:
  struct alignas(64) Flag {
    std::atomic<Index> step;  ///< The last one for which the shard has published its values.
  };

  [[nodiscard]] std::span<double> get_values(Index column) {
    return {&values_(0, column), static_cast<std::size_t>(pass_.output_count)};
  }

  void multiply(int shard, Index row) {
    std::ranges::fill(get_values(shard), 0.0);
    multiply_row(shards_[shard], row, pass_.weights, get_values(shard));
  }

  void take_step(Index row) {
    auto total = values_.col(std::ssize(shards_)).head(pass_.output_count);
    total = values_.col(0).head(total.size());
    for (Index shard = 1; shard < std::ssize(shards_); ++shard)
      total += values_.col(shard).head(total.size());
    values_(total.size(), std::ssize(shards_)) = pass_.take_step(row, total) ? 1.0 : 0.0;
  }

  void add(int shard, Index row) {
    if (values_(pass_.output_count, std::ssize(shards_)) == 0.0) return;
    add_row(shards_[shard], row, get_values(std::ssize(shards_)), pass_.column_scales,
            pass_.weights);
  }

  void run_shard(RowIndices order, int shard, SpinWait& spin_wait) {
    for (Index step = 0; step < std::ssize(order); ++step) {
      multiply(shard, order[step]);
      if (shard == 0) {
        for (Index other = 1; other < std::ssize(flags_); ++other)
          spin_wait.wait_until_equal(flags_[other].step, step);
        take_step(order[step]);
      }
      flags_[shard].step.store(step, std::memory_order_release);
      if (shard > 0) spin_wait.wait_until_equal(flags_[0].step, step);
      add(shard, order[step]);
    }
  }

  std::vector<Matrix> shards_;
  const SequentialPass& pass_;

  /// Each shard's product, then the values to add, followed by 1 unless they are to be skipped.
  Eigen::ArrayXXd values_;
  std::vector<Flag> flags_;
};

std::vector<Matrix> split_columns(const Dataset& data, Index row_count, double weights_per_row,
                                  const Executor& executor) {
  const auto count =
      static_cast<int>(std::min<double>(executor.n_threads(), weights_per_row / kMinShardWeights));
  if (count < 2 || static_cast<double>(row_count) * weights_per_row < 1e6 ||
      !ColumnSplit::is_supported(data))
    return {data.matrix()};
  const ColumnSplit& split = data.get_column_split(count, executor);
  std::vector<Matrix> shards(split.shard_count(), data.matrix());
  data.matrix().visit([&]<class Rows>(const Rows& rows) {
    if constexpr (!Rows::Row::kDense) {
      for (int shard = 0; shard < split.shard_count(); ++shard)
        shards[shard].storage = split.select_shard(rows, shard);
    }
  });
  return shards;
}

/// Keeps the weights as panels of outputs. Each panel takes the additions of one block of rows and
/// then the products of the next, while it is in the cache.
template <class Scalar>
class BlockedPass {
 public:
  BlockedPass(const Matrix& matrix, const SequentialPass& pass)
      : pass_(pass),
        column_count_(matrix.n_columns),
        block_size_(std::clamp<Index>(round_up(pass.output_count / 4, 8), 8, 48)),
        blocks_{RowBlock<Scalar>(matrix, block_size_), RowBlock<Scalar>(matrix, block_size_)},
        products_(round_up(pass.output_count, kWidth), round_up(block_size_, kTileRows)),
        gram_(block_size_, block_size_),
        values_(pass.output_count) {
    if (pass.column_scales != nullptr)
      scales_ = Eigen::ArrayXd::Map(pass.column_scales, column_count_).cast<Scalar>();
    for (Index first = 0; first < pass.output_count; first += kWidth) {
      const Index width = std::min(kWidth, pass.output_count - first);
      panels_.push_back(
          {first, Packed(round_up(column_count_, kTileRows), width), Packed(block_size_, width)});
      for (Index column = 0; column < column_count_; ++column)
        panels_.back().weights.set_row(column, get_weights(column) + first, width);
    }
  }

  void run(RowIndices order, const Executor& executor) {
    // The last block is empty, and only adds the one before it.
    for (Index index = 0; (index - 1) * block_size_ < std::ssize(order); ++index) {
      executor.check_cancelled();
      const RowIndices remaining = order.subspan(std::min(index * block_size_, std::ssize(order)));
      const RowIndices rows = remaining.first(std::min(block_size_, std::ssize(remaining)));
      blocks_[index % 2].load(rows);
      multiply_block(blocks_[index % 2], blocks_[1 - (index % 2)], executor);
      take_steps(rows, blocks_[index % 2]);
    }
    for (const Panel& panel : panels_) {
      for (Index column = 0; column < column_count_; ++column)
        std::copy_n(&panel.weights(column, 0), panel.weights.column_count(),
                    get_weights(column) + panel.first);
    }
  }

 private:
  using Packed = PackedMatrix<Scalar>;
  using Values = Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
  static constexpr Index kWidth = Packed::kPanelWidth;

  struct Panel {
    Index first;
    Packed weights;
    Packed additions;  ///< Those of the last block.
  };

  [[nodiscard]] double* get_weights(Index column) const {
    return pass_.weights + (column * pass_.output_count);
  }

  void compute_gram(RowBlock<Scalar>& block) {
    Eigen::ArrayX<Scalar> scaled;
    for (Index row = 1; row < block.size(); ++row) {
      scaled = block.get_row(row);
      if (scales_.size() > 0) scaled *= scales_;
      for (Index earlier = 0; earlier < row; ++earlier)
        gram_(earlier, row) = (scaled * block.get_row(earlier)).sum();
    }
  }

  void multiply_block(RowBlock<Scalar>& block, const RowBlock<Scalar>& previous,
                      const Executor& executor) {
    products_.setZero();
    const auto run_task = [&](Index task) {
      if (task == 0) return compute_gram(block);
      Panel& panel = panels_[task - 1];
      previous.add_transposed_product(panel.additions, {&panel.weights(0, 0), kWidth});
      block.add_product(panel.weights, {&products_(panel.first, 0), products_.rows()});
    };
    if (block_size_ * column_count_ * pass_.output_count >= kMinThreadedWeights)
      return executor.run(std::ssize(panels_) + 1, run_task);
    for (Index task = 0; task <= std::ssize(panels_); ++task) run_task(task);
  }

  /// Replaces each row's products by its additions.
  [[gnu::flatten]] void take_steps(RowIndices rows, RowBlock<Scalar>& block) {
    const Index count = pass_.output_count;
    for (Index row = 0; row < std::ssize(rows); ++row) {
      auto products = products_.col(row);
      for (Index earlier = 0; earlier < row; ++earlier)
        products += gram_(earlier, row) * products_.col(earlier);
      values_ = products.head(count).template cast<double>();
      if (!pass_.take_step(rows[row], values_)) values_.setZero();
      for (Panel& panel : panels_)
        RowBlock<Scalar>::pack_row(panel.additions, row,
                                   values_.segment(panel.first, panel.additions.column_count()));
      products.head(count) = values_.cast<Scalar>();
      if (scales_.size() > 0) block.get_row(row) *= scales_;
    }
  }

  const SequentialPass& pass_;
  Index column_count_;
  Index block_size_;
  std::array<RowBlock<Scalar>, 2> blocks_;
  std::vector<Panel> panels_;
  Eigen::ArrayX<Scalar> scales_;  ///< Empty for ones.
  Values products_;               ///< A column for each row of the block.
  Values gram_;
  Eigen::ArrayXd values_;
};

}  // namespace

void run_sequential_pass(const Dataset& data, RowIndices order, const SequentialPass& pass,
                         const Executor& executor) {
  const Matrix& matrix = data.matrix();
  if (matrix.is_dense() && matrix.n_columns * pass.output_count >= kMinBlockedWeights) {
    if (pass.allows_float32) return BlockedPass<float>(matrix, pass).run(order, executor);
    return BlockedPass<double>(matrix, pass).run(order, executor);
  }
  const double weights_per_row =
      matrix.get_entries_per_row() * static_cast<double>(pass.output_count);
  ShardedPass sharded(split_columns(data, std::ssize(order), weights_per_row, executor), pass);
  const auto segment_size =
      static_cast<Index>(1.0 + (kSegmentWeights / (weights_per_row + 1000.0)));
  for (Index begin = 0; begin < std::ssize(order); begin += segment_size) {
    executor.check_cancelled();
    sharded.run(order.subspan(begin, std::min(segment_size, std::ssize(order) - begin)), executor);
  }
}

}  // namespace swiftmargin

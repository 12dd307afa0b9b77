#include "matrix/gram.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "matrix/packed_matrix.hpp"
#include "matrix/row_slices.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {
namespace {

using GramMap = Eigen::Map<Eigen::MatrixXd>;

double estimate_outer_product_work(const Matrix& matrix) {
  return 10.0 + (0.3 * std::pow(matrix.get_entries_per_row() + 2.0, 2));
}

double estimate_block_product_work(Index size, bool in_float32) {
  const auto width = static_cast<double>(size + 16);
  return (0.3 * width) + ((in_float32 ? 0.007 : 0.014) * width * width);
}

/// Adds each row's outer product entry by entry, which suits rows with few non-zeros.
struct OuterProductAccumulator {
  GramMap gram;
  bool has_sorted_indices;

  template <class Row>
  void add(const Row& row, double factor) {
    const Index last = gram.rows() - 1;
    // Two columns at a time share the loads of the row. An odd row's first pair repeats entry 0,
    // with a factor of 0. Some writes are above the diagonal, which is never read.
    for (Index first = -(row.size % 2); first < row.size; first += 2) {
      const Index begin = std::max<Index>(first, 0);
      const double left_factor = first < 0 ? 0.0 : factor * row.values[first];
      const double right_factor = factor * row.values[first + 1];
      double* const left = &gram(0, row.column(begin));
      double* const right = &gram(0, row.column(first + 1));
#pragma GCC unroll 1
      for (Index second = has_sorted_indices ? begin : 0; second < row.size; ++second) {
        const Index index = row.column(second);
        const double value = row.values[second];
        left[index] += left_factor * value;
        right[index] += right_factor * value;
      }
      left[last] += left_factor;
      right[last] += right_factor;
    }
    gram(last, last) += factor;
  }

  void flush() {}
};

/// The number of vectors in a rank-k update.
constexpr Index kBlockDepth = 256;

/// A sum of rank-k updates, in the precision of its blocks.
template <class Scalar>
class SymmetricSum {
 public:
  explicit SymmetricSum(Index size)
      : stride_(round_up(size, PackedMatrix<Scalar>::kPanelWidth)), values_(stride_ * stride_) {}

  void add_block(const PackedMatrix<Scalar>& block, Index depth, Scalar sign) {
    add_symmetric_product<Scalar>(block, depth, sign, {values_.data(), stride_});
  }

  /// The upper triangle in row-major order is the lower one in column-major order.
  void add_to(GramMap gram) const {
    for (Index column = 0; column < gram.cols(); ++column) {
      for (Index row = column; row < gram.rows(); ++row) {
        gram(row, column) += values_[(column * stride_) + row];
      }
    }
  }

 private:
  Index stride_;
  Buffer<Scalar> values_;
};

/// Copies rows into dense blocks, one for each sign of the factor, and adds rank-k updates.
template <class Scalar>
class BlockAccumulator {
 public:
  BlockAccumulator(const GramMap& gram, Index row_count, const Executor& executor)
      : gram_(gram),
        executor_(executor),
        sum_(gram.rows()),
        blocks_{Block(std::min(row_count, kBlockDepth), gram.rows()),
                Block(std::min(row_count, kBlockDepth), gram.rows())},
        dense_row_(gram.rows() - 1) {}

  template <class Row>
  void add(const Row& row, double factor) {
    const double root = std::sqrt(std::abs(factor));
    const int sign_index = factor < 0.0 ? 1 : 0;
    Block& block = blocks_[sign_index];
    Index& depth = depths_[sign_index];
    if constexpr (Row::kDense) {
      block.set_row(depth, row.values, row.size, root);
    } else {
      std::ranges::fill(dense_row_, 0.0);
      copy_scaled(row, 1.0, dense_row_.data());
      block.set_row(depth, dense_row_.data(), std::ssize(dense_row_), root);
    }
    block(depth, gram_.rows() - 1) = static_cast<Scalar>(root);
    if (++depth == kBlockDepth) multiply_block(sign_index);
  }

  void flush() {
    multiply_block(0);
    multiply_block(1);
    sum_.add_to(gram_);
  }

 private:
  using Block = PackedMatrix<Scalar>;

  void multiply_block(int sign_index) {
    if (depths_[sign_index] == 0) return;
    executor_.check_cancelled();
    sum_.add_block(blocks_[sign_index], depths_[sign_index], sign_index == 0 ? 1 : -1);
    depths_[sign_index] = 0;
  }

  GramMap gram_;
  const Executor& executor_;
  SymmetricSum<Scalar> sum_;
  std::array<Block, 2> blocks_;
  std::array<Index, 2> depths_{};
  std::vector<double> dense_row_;
};

/// Forms x - m as a sparse row, so that only the shifted columns fill in.
class RowShifter {
 public:
  explicit RowShifter(std::span<const double> shift)
      : shift_(shift), positions_(shift.size(), -1), values_(shift.size()), columns_(shift.size()) {
    for (Index column = 0; column < std::ssize(shift); ++column) {
      if (shift[column] == 0.0) continue;
      positions_[column] = shifted_count_;
      columns_[shifted_count_++] = column;
    }
  }

  /// The result is valid until the next call.
  template <class Row>
  SparseRow<double, Index> shift_row(const Row& row) {
    for (Index entry = 0; entry < shifted_count_; ++entry)
      values_[entry] = -shift_[columns_[entry]];
    Index size = shifted_count_;
    for (Index entry = 0; entry < row.size; ++entry) {
      if (const Index position = positions_[row.column(entry)]; position >= 0) {
        values_[position] += row.values[entry];
      } else {
        values_[size] = row.values[entry];
        columns_[size++] = row.column(entry);
      }
    }
    return {values_.data(), columns_.data(), size};
  }

 private:
  std::span<const double> shift_;
  std::vector<Index> positions_;  ///< Each shifted column's position in the result, or -1.
  std::vector<double> values_;
  std::vector<Index> columns_;
  Index shifted_count_ = 0;
};

template <class Accumulator>
void accumulate_rows(Accumulator accumulator, const Matrix& matrix, RowIndices rows,
                     const double* factors, std::span<const double> shift,
                     const Executor& executor) {
  RowShifter shifter(shift);
  matrix.visit([&](const auto& view) {
    for (RowStream stream(view, rows, executor); stream.has_row(); stream.advance()) {
      if (shift.empty()) {
        accumulator.add(stream.row(), factors[stream.position()]);
      } else {
        accumulator.add(shifter.shift_row(stream.row()), factors[stream.position()]);
      }
    }
  });
  accumulator.flush();
}

/// add_to_row_gram for the columns [begin, end).
template <class Scalar>
void accumulate_columns(const Matrix& matrix, RowIndices rows, const double* row_factors,
                        std::span<const double> column_factors, Index begin, Index end,
                        const GramMap& gram, const Executor& executor) {
  SymmetricSum<Scalar> sum(gram.rows());
  PackedMatrix<Scalar> block(std::min(end - begin, kBlockDepth), gram.rows());
  std::vector<double> column_roots(kBlockDepth, 1.0);
  for (; begin < end; begin += kBlockDepth) {
    executor.check_cancelled();
    const Index depth = std::min(kBlockDepth, end - begin);
    for (Index k = 0; k < depth && !column_factors.empty(); ++k) {
      column_roots[k] = std::sqrt(column_factors[begin + k]);
    }
    for_each_row_slice(matrix, rows, begin, depth, [&](Index position, auto slice) {
      const double root = std::sqrt(row_factors[position]);
      block.set_column(position, depth,
                       [&](Index k) { return root * column_roots[k] * slice.values[k]; });
    });
    sum.add_block(block, depth, 1);
  }
  sum.add_to(gram);
}

}  // namespace

double estimate_gram_work_per_row(const Matrix& matrix, bool in_float32) {
  return std::min(estimate_outer_product_work(matrix),
                  estimate_block_product_work(matrix.n_columns, in_float32));
}

void add_to_gram(const Dataset& data, RowIndices rows, const double* factors,
                 const GramOptions& options, Eigen::MatrixXd& gram, const Executor& executor) {
  const Matrix& matrix = data.matrix();
  const double row_work = estimate_gram_work_per_row(matrix, options.in_float32);
  const bool by_entry = estimate_outer_product_work(matrix) <
                        estimate_block_product_work(matrix.n_columns, options.in_float32);
  const auto add_part = [&](Index begin, Index end, double* sum) {
    const GramMap part(sum, gram.rows(), gram.cols());
    const auto accumulate = [&](auto accumulator) {
      accumulate_rows(std::move(accumulator), matrix, rows.subspan(begin, end - begin),
                      factors + begin, options.shift, executor);
    };
    if (by_entry) {
      accumulate(OuterProductAccumulator{part, data.has_sorted_indices() && options.shift.empty()});
    } else if (options.in_float32) {
      accumulate(BlockAccumulator<float>(part, end - begin, executor));
    } else {
      accumulate(BlockAccumulator<double>(part, end - begin, executor));
    }
  };
  executor.sum_vectors(std::ssize(rows), row_work,
                       {gram.data(), static_cast<std::size_t>(gram.size())}, add_part);
}

double estimate_kernel_gram_work(const Matrix& matrix, Index row_count) {
  return static_cast<double>(matrix.n_columns) * estimate_block_product_work(row_count, true);
}

void add_to_row_gram(const Matrix& matrix, RowIndices rows, const double* row_factors,
                     std::span<const double> column_factors, bool in_float32, Eigen::MatrixXd& gram,
                     const Executor& executor) {
  const auto accumulate = in_float32 ? accumulate_columns<float> : accumulate_columns<double>;
  executor.sum_vectors(matrix.n_columns, estimate_block_product_work(gram.rows(), in_float32),
                       {gram.data(), static_cast<std::size_t>(gram.size())},
                       [&](Index begin, Index end, double* sum) {
                         accumulate(matrix, rows, row_factors, column_factors, begin, end,
                                    GramMap(sum, gram.rows(), gram.cols()), executor);
                       });
}

}  // namespace swiftmargin

#include "matrix/block_products.hpp"

#include "matrix/row_slices.hpp"

namespace swiftmargin {
namespace {

using Packed = PackedMatrix<double>;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A block of X stays in the L2 cache, and a panel of the other operand in the L1 cache.
constexpr Index kBlockRows = 96;
constexpr Index kBlockColumns = 264;
static_assert(kBlockRows % kTileRows == 0 && kBlockColumns % Packed::kPanelWidth == 0);

template <class Scalar>
void multiply_blocks_as(const Matrix& matrix, RowIndices rows, StridedMatrix<const double> vectors,
                        std::span<const double> offsets, const Executor& executor,
                        const BlockConsumer<Scalar>& consume) {
  const Index count = std::ssize(offsets);
  PackedMatrix<Scalar> packed(matrix.n_columns, count);
  executor.for_each_chunk(matrix.n_columns, count, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) packed.set_row(row, vectors.get_row(row), count);
  });
  const auto multiply_chunk = [&](Index begin, Index end) {
    const Index capacity = std::min(kBlockRows, round_up(end - begin, kTileRows));
    Buffer<Scalar> block(capacity * std::min(kBlockColumns, matrix.n_columns));
    Buffer<Scalar> sums(capacity * packed.get_padded_width());
    const StridedMatrix products{sums.data(), packed.get_padded_width()};
    for (; begin < end; begin += kBlockRows) {
      const Index row_count = std::min(kBlockRows, end - begin);
      for (Index row = 0; row < row_count; ++row) std::ranges::copy(offsets, products.get_row(row));
      for (Index first = 0; first < matrix.n_columns; first += kBlockColumns) {
        executor.check_cancelled();
        const Index depth = std::min(kBlockColumns, matrix.n_columns - first);
        for_each_row_slice(
            matrix, rows.subspan(begin, row_count), first, depth,
            [&](Index row, auto slice) { copy_scaled(slice, 1.0, &block[row * depth]); });
        add_product<Scalar>({block.data(), depth}, round_up(row_count, kTileRows), depth, packed,
                            first, products);
      }
      consume(begin, begin + row_count, products);
    }
  };
  executor.for_each_chunk(std::ssize(rows), estimate_block_row_work(matrix, count), multiply_chunk);
}

}  // namespace

double estimate_block_row_work(const Matrix& matrix, Index count) {
  // This is the same for every instruction set, so that all select the same solver.
  const auto width = static_cast<double>(round_up(count, 12));
  return width + (static_cast<double>(matrix.n_columns) * (0.3 + (0.03 * width)));
}

void multiply_blocks(const Matrix& matrix, RowIndices rows, StridedMatrix<const double> vectors,
                     std::span<const double> offsets, const Executor& executor,
                     const BlockConsumer<double>& consume) {
  multiply_blocks_as(matrix, rows, vectors, offsets, executor, consume);
}

void multiply_blocks_in_float32(const Matrix& matrix, RowIndices rows,
                                StridedMatrix<const double> vectors,
                                std::span<const double> offsets, const Executor& executor,
                                const BlockConsumer<float>& consume) {
  multiply_blocks_as(matrix, rows, vectors, offsets, executor, consume);
}

void multiply_blocks(const Matrix& matrix, RowIndices rows,
                     const Eigen::Ref<const Eigen::MatrixXd>& vectors,
                     Eigen::Ref<Eigen::MatrixXd> products, const Executor& executor) {
  const Index count = vectors.cols();
  const RowMajorMatrix by_column = vectors;
  multiply_blocks(
      matrix, rows, {by_column.data(), count}, std::vector<double>(count), executor,
      [&](Index begin, Index end, StridedMatrix<double> block) {
        products.middleRows(begin, end - begin) =
            RowMajorMatrix::Map(block.values, end - begin, block.stride).leftCols(count);
      });
}

Eigen::MatrixXd multiply_transposed_blocks(const Matrix& matrix, RowIndices rows,
                                           const Eigen::Ref<const Eigen::MatrixXd>& factors,
                                           const Executor& executor) {
  const Index count = factors.cols();
  const Index width = round_up(count, Packed::kPanelWidth);
  Buffer<double> total(round_up(matrix.n_columns, kTileRows) * width);
  const auto add_part = [&](Index begin, Index end, double* sum) {
    Packed block(std::min(kBlockRows, end - begin), std::min(kBlockColumns, matrix.n_columns));
    Packed packed(std::min(kBlockRows, end - begin), count);
    for (; begin < end; begin += kBlockRows) {
      const Index depth = std::min(kBlockRows, end - begin);
      for (Index column = 0; column < count; ++column) {
        packed.set_column(column, depth, [&](Index row) { return factors(begin + row, column); });
      }
      for (Index first = 0; first < matrix.n_columns; first += kBlockColumns) {
        executor.check_cancelled();
        const Index size = std::min(kBlockColumns, matrix.n_columns - first);
        for_each_row_slice(matrix, rows.subspan(begin, depth), first, size,
                           [&](Index row, auto slice) { block.set_row(row, slice.values, size); });
        add_transposed_product(block, size, packed, depth, {sum + (first * width), width});
      }
    }
  };
  executor.sum_vectors(std::ssize(rows), estimate_block_row_work(matrix, count), total.span(),
                       add_part);
  return RowMajorMatrix::Map(total.data(), matrix.n_columns, width).leftCols(count);
}

}  // namespace swiftmargin

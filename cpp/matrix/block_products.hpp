#pragma once

#include <functional>

#include "matrix/matrix.hpp"
#include "matrix/packed_matrix.hpp"
#include "parallel/executor.hpp"

// Threaded products of several vectors at once with the matrix whose row k is row `rows[k]` of
// `matrix`, which must be dense.
namespace swiftmargin {

/// With fewer vectors, a pass over X for each is faster than a padded matrix product.
inline constexpr Index kMinBlockVectorCount = 3;

/// The work of either product for one row and `count` vectors.
[[nodiscard]] double estimate_block_row_work(const Matrix& matrix, Index count);

/// Receives the products of the rows at positions [begin, end). Any thread may call it.
template <class Scalar>
using BlockConsumer = std::function<void(Index begin, Index end, StridedMatrix<Scalar> products)>;

/// Computes offsets + x_k' vectors a block of rows at a time, so that the caller need not store
/// them all. `vectors` has a row for each column of `matrix`, and `offsets.size()` columns. Each
/// sum starts from its offset and adds the columns in order.
void multiply_blocks(const Matrix& matrix, RowIndices rows, StridedMatrix<const double> vectors,
                     std::span<const double> offsets, const Executor& executor,
                     const BlockConsumer<double>& consume);

/// The same with every operand and sum rounded to float32, in about half the time.
void multiply_blocks_in_float32(const Matrix& matrix, RowIndices rows,
                                StridedMatrix<const double> vectors,
                                std::span<const double> offsets, const Executor& executor,
                                const BlockConsumer<float>& consume);

/// products = X vectors, where `vectors` has a row for each column of `matrix`.
void multiply_blocks(const Matrix& matrix, RowIndices rows,
                     const Eigen::Ref<const Eigen::MatrixXd>& vectors,
                     Eigen::Ref<Eigen::MatrixXd> products, const Executor& executor);

/// Returns X' factors, where `factors` has a row for each of `rows`.
[[nodiscard]] Eigen::MatrixXd multiply_transposed_blocks(
    const Matrix& matrix, RowIndices rows, const Eigen::Ref<const Eigen::MatrixXd>& factors,
    const Executor& executor);

}  // namespace swiftmargin

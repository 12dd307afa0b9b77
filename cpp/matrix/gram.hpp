#pragma once

#include <Eigen/Core>
#include <span>

#include "matrix/dataset.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// The work of adding one row to a Gram matrix.
[[nodiscard]] double estimate_gram_work_per_row(const Matrix& matrix, bool in_float32);

/// The work of a Cholesky factorization.
[[nodiscard]] inline double estimate_factorization_work(Index size) {
  const auto width = static_cast<double>(size);
  return width * width * (2.0 + (0.008 * width));
}

/// Up to this trace, float32 rounding error in a Gram matrix stays below a unit diagonal.
inline constexpr double kMaxFloat32Trace = 2e8;

struct GramOptions {
  std::span<const double> shift;  ///< m, subtracted from each row. Empty for m = 0.
  bool in_float32 = false;        ///< Whether products of blocks of rows may be rounded to float32.
};

/// Adds the sum of factors[k] (x_k - m, 1) (x_k - m, 1)' to the lower triangle of `gram`.
void add_to_gram(const Dataset& data, RowIndices rows, const double* factors,
                 const GramOptions& options, Eigen::MatrixXd& gram, const Executor& executor);

/// The work of `add_to_row_gram` in float32.
[[nodiscard]] double estimate_kernel_gram_work(const Matrix& matrix, Index row_count);

/// Adds R^(1/2) X C X' R^(1/2) to the lower triangle of `gram`, where X is `rows` of a dense
/// matrix, R is diag(row_factors), and C is diag(column_factors), or I if that is empty.
void add_to_row_gram(const Matrix& matrix, RowIndices rows, const double* row_factors,
                     std::span<const double> column_factors, bool in_float32, Eigen::MatrixXd& gram,
                     const Executor& executor);

}  // namespace swiftmargin

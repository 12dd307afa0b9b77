#pragma once

#include <Eigen/Core>
#include <span>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// X S X' for a few `rows` of X, where S is diag(column_scales), or I if that is empty.
[[nodiscard]] Eigen::MatrixXd compute_kernel_matrix(const Matrix& matrix, RowIndices rows,
                                                    std::span<const double> column_scales,
                                                    const Executor& executor);

[[nodiscard]] double estimate_kernel_matrix_work(const Matrix& matrix, Index row_count);

}  // namespace swiftmargin

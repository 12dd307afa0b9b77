#pragma once

#include <span>
#include <vector>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// Weighted moments of each column. They merge across partitions of the rows.
struct ColumnMoments {
  double total_weight = 0.0;
  std::vector<double> means;
  std::vector<double> squared_deviations;  ///< The weighted sums of (x - mean)^2.

  /// The pairwise update of Chan, Golub and LeVeque (1979).
  ColumnMoments& operator+=(const ColumnMoments& other);

  /// Each column's variance, or 1 where the column is constant to rounding.
  [[nodiscard]] std::vector<double> compute_standardization_weights() const;
};

/// Takes two passes over `rows`. `row_weights` is indexed by row.
[[nodiscard]] ColumnMoments compute_column_moments(const Matrix& matrix, RowIndices rows,
                                                   std::span<const double> row_weights,
                                                   const Executor& executor);

/// The sum over j of column_scales[j] x_j^2 for each of `rows`, indexed by row.
[[nodiscard]] std::vector<double> compute_scaled_squared_norms(
    const Matrix& matrix, RowIndices rows, std::span<const double> column_scales,
    const Executor& executor);

}  // namespace swiftmargin

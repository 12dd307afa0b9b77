#pragma once

#include <memory>
#include <span>

#include "solvers/sgd/column_statistics.hpp"

namespace swiftmargin::sgd {

/// Centers and rescales the columns implicitly: SGD behaves as if each row (x, 1) were
/// (sqrt(D) (x - m), c), while X is not modified and the coefficients keep their units.
///
/// The coefficients are (w, b) = S z = (sqrt(D) z_w, c z_b - m . w) for preconditioned coordinates
/// z, so a step follows P g with P = S S'. Without an intercept, m and c are zero.
struct DiagonalPreconditioner {
  AlignedVector<double> column_scales;   ///< D, or empty for ones.
  AlignedVector<double> scaled_means;    ///< D m, or empty for zeros.
  double intercept_diagonal = 0.0;       ///< m . D m + c^2, the last diagonal entry of P.
  double squared_intercept_scale = 0.0;  ///< c^2
  double mean_squared_norm = 1.0;        ///< An estimate, over the preconditioned rows.

  [[nodiscard]] bool has_intercept() const { return intercept_diagonal > 0.0; }
  [[nodiscard]] double get_column_scale(Index column) const {
    return column_scales.empty() ? 1.0 : column_scales[column];
  }

  /// Requires `scaled_means` to be nonempty.
  [[nodiscard]] double get_mean(Index column) const {
    return scaled_means[column] / get_column_scale(column);
  }

  /// vector <- S vector
  void multiply_factor(std::span<double> vector) const;

  /// vector <- S' vector
  void multiply_factor_transposed(std::span<double> vector) const;
};

/// One preconditioner serves all the classes of a fit and many batches of a stream.
using SharedPreconditioner = std::shared_ptr<const DiagonalPreconditioner>;

[[nodiscard]] SharedPreconditioner create_identity_preconditioner(bool fit_intercept);

/// Rescales the columns whose variance per nonzero is far from the median, and leaves the others.
/// The intercept is scaled for steps that average `batch_size` rows.
[[nodiscard]] SharedPreconditioner create_preconditioner(const ColumnStatistics& statistics,
                                                         bool fit_intercept, Index batch_size = 1);

/// Returns the statistics of a sample of `rows` without outliers. Sampling error affects the speed
/// of SGD, not its limit.
[[nodiscard]] ColumnStatistics estimate_column_statistics(const Matrix& matrix, RowIndices rows,
                                                          bool fit_intercept,
                                                          const Executor& executor);

/// Creates a preconditioner from those statistics, or from all of `rows` if it proves unsuitable
/// for a second sample. That happens if a few rows hold most of each column's sum of squares.
[[nodiscard]] SharedPreconditioner estimate_preconditioner(const Matrix& matrix, RowIndices rows,
                                                           bool fit_intercept, Index batch_size,
                                                           const Executor& executor);

}  // namespace swiftmargin::sgd

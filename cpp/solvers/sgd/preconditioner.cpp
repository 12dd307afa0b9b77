#include "solvers/sgd/preconditioner.hpp"

#include <cmath>
#include <vector>

#include "solvers/sgd/median.hpp"
#include "solvers/sgd/robust_sample.hpp"

namespace swiftmargin::sgd {
namespace {

/// A column is rescaled if its standard deviation differs from the median by more than this factor.
/// In sparse data such as TF-IDF, moderate differences are usually intentional.
constexpr double kDenseScaleTolerance = 2.0;
constexpr double kSparseScaleTolerance = 30.0;
constexpr double kMaxSparseDensity = 0.1;

/// In sparse data, a column with fewer nonzeros is never scaled up: they may be small by chance.
constexpr double kMinNonzeroCount = 5.0;

/// A variance below this fraction of the squared mean is indistinguishable from rounding error.
constexpr double kVarianceResolution = 1e-12;
constexpr double kMaxColumnScale = 1e100;

/// The minimum of c^2, as a fraction of the mean squared row norm, for single-row steps.
constexpr double kMinInterceptFraction = 0.1;

constexpr Index kSampleSize = 2000;
constexpr double kMaxHeldOutVarianceRatio = 4.0;

struct ColumnSummary {
  Index index;
  double mean;
  double variance;
  double variance_per_nonzero;
  bool is_constant;
};

/// Summarizes the columns that have a nonzero.
std::vector<ColumnSummary> summarize_columns(const ColumnStatistics& statistics, bool is_centered) {
  const auto row_count = static_cast<double>(statistics.row_count);
  std::vector<ColumnSummary> columns;
  for (Index index = 0; index < statistics.get_column_count(); ++index) {
    const double nonzero_count = statistics.get_nonzero_count(index);
    if (nonzero_count == 0.0) continue;
    const double mean = is_centered ? statistics.get_sum(index) / row_count : 0.0;
    const double min_variance = kVarianceResolution * mean * mean;
    const double variance =
        std::max((statistics.get_sum_of_squares(index) / row_count) - (mean * mean), min_variance);
    columns.push_back({.index = index,
                       .mean = mean,
                       .variance = variance,
                       .variance_per_nonzero = variance * row_count / nonzero_count,
                       .is_constant = variance == min_variance});
  }
  return columns;
}

/// The median of a member. Constant columns count only if all columns are constant.
double compute_median(const std::vector<ColumnSummary>& columns, double ColumnSummary::* member) {
  const bool are_all_constant = std::ranges::all_of(columns, &ColumnSummary::is_constant);
  std::vector<double> values;
  for (const ColumnSummary& column : columns) {
    if (are_all_constant || !column.is_constant) values.push_back(column.*member);
  }
  return compute_positive_median(std::move(values));
}

/// Returns D, or an empty vector if it is the identity.
AlignedVector<double> compute_column_scales(const ColumnStatistics& statistics,
                                            const std::vector<ColumnSummary>& columns) {
  double nonzero_count = 0.0;
  for (const ColumnSummary& column : columns) {
    nonzero_count += statistics.get_nonzero_count(column.index);
  }
  const double entry_count =
      static_cast<double>(statistics.row_count) * static_cast<double>(columns.size());
  const bool is_sparse = nonzero_count < kMaxSparseDensity * entry_count;
  const double tolerance = is_sparse ? kSparseScaleTolerance : kDenseScaleTolerance;
  const double median = compute_median(columns, &ColumnSummary::variance_per_nonzero);
  const double median_variance = compute_median(columns, &ColumnSummary::variance);
  AlignedVector<double> scales;
  for (const ColumnSummary& column : columns) {
    const double scale = median / column.variance_per_nonzero;
    // A column with few, large nonzeros is harmless if its variance over all rows is ordinary.
    const bool is_too_large = scale * tolerance * tolerance < 1.0 &&
                              column.variance > tolerance * tolerance * median_variance;
    const bool is_rare = is_sparse && statistics.get_nonzero_count(column.index) < kMinNonzeroCount;
    const bool is_too_small =
        !column.is_constant && !is_rare && scale > tolerance * tolerance && scale < kMaxColumnScale;
    if (!is_too_large && !is_too_small) continue;
    scales.resize(statistics.get_column_count(), 1.0);
    scales[column.index] = std::max(scale, 1.0 / (kMaxColumnScale * kMaxColumnScale));
  }
  return scales;
}

ColumnStatistics compute_inlier_statistics(const Matrix& matrix, RowIndices rows, bool is_centered,
                                           const Executor& executor) {
  // Serial, so that the preconditioner does not depend on the thread count.
  return compute_column_statistics(matrix, remove_outlier_rows(matrix, rows, is_centered, executor),
                                   executor.make_serial());
}

}  // namespace

void DiagonalPreconditioner::multiply_factor(std::span<double> vector) const {
  for (Index column = 0; column < std::ssize(column_scales); ++column) {
    vector[column] *= std::sqrt(column_scales[column]);
  }
  if (!has_intercept()) return;
  double intercept = std::sqrt(squared_intercept_scale) * vector.back();
  for (Index column = 0; column < std::ssize(scaled_means); ++column) {
    intercept -= get_mean(column) * vector[column];
  }
  vector.back() = intercept;
}

void DiagonalPreconditioner::multiply_factor_transposed(std::span<double> vector) const {
  for (Index column = 0; column < std::ssize(scaled_means); ++column) {
    vector[column] -= get_mean(column) * vector.back();
  }
  for (Index column = 0; column < std::ssize(column_scales); ++column) {
    vector[column] *= std::sqrt(column_scales[column]);
  }
  if (has_intercept()) vector.back() *= std::sqrt(squared_intercept_scale);
}

SharedPreconditioner create_identity_preconditioner(bool fit_intercept) {
  auto identity = std::make_shared<DiagonalPreconditioner>();
  identity->intercept_diagonal = identity->squared_intercept_scale = fit_intercept ? 1.0 : 0.0;
  return identity;
}

SharedPreconditioner create_preconditioner(const ColumnStatistics& statistics, bool fit_intercept,
                                           Index batch_size) {
  const std::vector<ColumnSummary> columns = summarize_columns(statistics, fit_intercept);
  auto result = std::make_shared<DiagonalPreconditioner>();
  result->column_scales = compute_column_scales(statistics, columns);
  if (fit_intercept) result->scaled_means.resize(statistics.get_column_count(), 0.0);
  double total_variance = 0.0;
  for (const ColumnSummary& column : columns) {
    const double scale = result->get_column_scale(column.index);
    total_variance += scale * column.variance;
    if (!fit_intercept) continue;
    result->scaled_means[column.index] = scale * column.mean;
    result->intercept_diagonal += scale * column.mean * column.mean;
  }
  if (total_variance == 0.0) total_variance = 1.0;
  if (fit_intercept) {
    // A single-row step is limited by the row norm, to which a large c adds little. A batch step is
    // limited by the top eigenvalue, which is at least c^2, so c tends to the mean column scale.
    const double fraction =
        std::max(kMinInterceptFraction / std::sqrt(static_cast<double>(batch_size)),
                 1.0 / std::max(static_cast<double>(columns.size()), 1.0));
    result->squared_intercept_scale = fraction * total_variance;
    result->intercept_diagonal += result->squared_intercept_scale;
  }
  result->mean_squared_norm = total_variance + result->squared_intercept_scale;
  return result;
}

ColumnStatistics estimate_column_statistics(const Matrix& matrix, RowIndices rows,
                                            bool fit_intercept, const Executor& executor) {
  return compute_inlier_statistics(matrix, sample_rows(rows, kSampleSize), fit_intercept, executor);
}

SharedPreconditioner estimate_preconditioner(const Matrix& matrix, RowIndices rows,
                                             bool fit_intercept, Index batch_size,
                                             const Executor& executor) {
  SharedPreconditioner preconditioner = create_preconditioner(
      estimate_column_statistics(matrix, rows, fit_intercept, executor), fit_intercept, batch_size);
  if (preconditioner->column_scales.empty() || std::ssize(rows) <= kSampleSize) {
    return preconditioner;
  }
  const ColumnStatistics held_out =
      compute_inlier_statistics(matrix, sample_rows(rows, kSampleSize, 1), fit_intercept, executor);
  double total_variance = 0.0;
  for (const ColumnSummary& column : summarize_columns(held_out, fit_intercept)) {
    total_variance += preconditioner->get_column_scale(column.index) * column.variance;
  }
  if (total_variance <= kMaxHeldOutVarianceRatio * preconditioner->mean_squared_norm) {
    return preconditioner;
  }
  return create_preconditioner(compute_inlier_statistics(matrix, rows, fit_intercept, executor),
                               fit_intercept, batch_size);
}

}  // namespace swiftmargin::sgd

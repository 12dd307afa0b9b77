#include "solvers/sgd/row_terms.hpp"

#include <cmath>

#include "matrix/products.hpp"
#include "matrix/statistics.hpp"

namespace swiftmargin::sgd {
namespace {

constexpr double kMaxMeanRepeatCount = 8.0;

/// Returns the expected number of visits to each row in a pass.
std::vector<double> compute_visit_rates(std::span<const double> sample_weights) {
  const double max_weight = std::ranges::max(sample_weights);
  double relative_sum = 0.0;
  double positive_count = 0.0;
  bool are_integers = true;
  for (const double weight : sample_weights) {
    relative_sum += weight / max_weight;
    positive_count += weight > 0.0 ? 1.0 : 0.0;
    are_integers = are_integers && weight == std::floor(weight);
  }
  const double relative_mean = relative_sum / positive_count;
  std::vector<double> rates(sample_weights.begin(), sample_weights.end());
  if (are_integers && relative_mean * max_weight <= kMaxMeanRepeatCount * (1.0 + 1e-9))
    return rates;
  // The last factor keeps equal weights at one visit each despite rounding error in their mean.
  for (double& rate : rates) rate = rate / max_weight / relative_mean * (1.0 - 1e-9);
  return rates;
}

}  // namespace

WeightedRows expand_sample_weights(std::span<const double> sample_weights) {
  WeightedRows rows{.indices = {}, .weights = compute_visit_rates(sample_weights)};
  rows.indices.reserve(sample_weights.size());
  double rate_sum = 0.0;
  for (Index row = 0; row < std::ssize(sample_weights); ++row) {
    const double visit_count = std::ceil(rows.weights[row]);
    rows.indices.insert(rows.indices.end(), static_cast<std::size_t>(visit_count), row);
    rate_sum += rows.weights[row];
    rows.weights[row] /= std::max(visit_count, 1.0);
  }
  const double normalizer = static_cast<double>(rows.indices.size()) / rate_sum;
  for (double& weight : rows.weights) weight *= normalizer;
  return rows;
}

AlignedVector<RowTerm> compute_row_terms(const Dataset& data, std::span<const double> weights,
                                         const DiagonalPreconditioner& preconditioner,
                                         const Executor& executor) {
  const Matrix& matrix = data.matrix();
  std::span<const double> uncentered_norms = data.squared_norms();
  std::vector<double> scaled_norms;
  if (!preconditioner.column_scales.empty()) {
    scaled_norms = compute_scaled_squared_norms(matrix, data.all_rows(),
                                                preconditioner.column_scales, executor);
    uncentered_norms = scaled_norms;
  }
  AlignedVector<double> projections(matrix.n_rows, 0.0);
  if (!preconditioner.scaled_means.empty()) {
    multiply(matrix, data.all_rows(), preconditioner.scaled_means.data(), projections.data(),
             executor);
  }
  AlignedVector<RowTerm> terms(matrix.n_rows);
  for (Index row = 0; row < matrix.n_rows; ++row) {
    // Cancellation can take the expanded square below its true minimum, c^2.
    const double squared_norm = std::max(
        uncentered_norms[row] - (2.0 * projections[row]) + preconditioner.intercept_diagonal,
        preconditioner.squared_intercept_scale);
    terms[row] = {.target = 1.0,
                  .weight = weights[row],
                  .squared_norm = squared_norm,
                  .mean_projection = projections[row]};
  }
  return terms;
}

}  // namespace swiftmargin::sgd

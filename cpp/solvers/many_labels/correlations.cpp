#include "solvers/many_labels/correlations.hpp"

#include <algorithm>
#include <vector>

#include "losses/registry.hpp"
#include "matrix/cholesky.hpp"
#include "matrix/gram.hpp"

namespace swiftmargin::many_labels {
namespace {

constexpr Index kSampleRowsPerColumn = 24;

/// Added to the unit diagonal, to cover the rounding error of float32.
constexpr double kJitter = 1e-4;

}  // namespace

bool uses_correlations(const ProblemSet& problems) {
  const auto size = static_cast<double>(problems.matrix().n_columns);
  return 4.0 * size * size <= problems.get_shared_summary().entry_count;
}

Eigen::MatrixXf estimate_inverse_correlations(const ProblemSet& problems,
                                              const Executor& executor) {
  const DataSummary& data = problems.get_shared_summary();
  const Index size = problems.matrix().n_columns;
  if (!uses_correlations(problems)) return {};

  const RowIndices rows = problems.rows();
  std::vector<Index> sample(std::min(std::ssize(rows), kSampleRowsPerColumn * (size + 20)));
  std::vector<double> curvatures(sample.size());
  // A label's curvature is concentrated on about as many rows as it has positive ones.
  const double factor = get_loss_info(problems.loss()).typical_curvature * data.row_count /
                        static_cast<double>(std::ssize(sample) * problems.size());
  for (std::size_t position = 0; position < sample.size(); ++position) {
    sample[position] = rows[position * rows.size() / sample.size()];
    curvatures[position] = factor * problems.row_costs()[sample[position]];
  }
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(size + 1, size + 1);
  add_to_gram(problems.data(), sample, curvatures.data(), {.shift = {}, .in_float32 = true}, gram,
              executor);

  const Eigen::VectorXd sums = gram.row(size).head(size);
  Eigen::MatrixXd hessian =
      gram.topLeftCorner(size, size) - (sums / gram(size, size)).lazyProduct(sums.transpose());
  hessian.diagonal().array() = 1.0 + hessian.diagonal().array().max(0.0);
  const Eigen::VectorXd scales = hessian.diagonal().array().rsqrt();
  hessian = scales.asDiagonal() * hessian * scales.asDiagonal();
  hessian.diagonal().array() += kJitter;
  Cholesky cholesky;
  if (!cholesky.factorize(std::move(hessian))) return {};
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(size, size);
  cholesky.solve_for_columns(inverse);
  return inverse.cast<float>();
}

}  // namespace swiftmargin::many_labels

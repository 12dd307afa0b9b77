#include "solvers/extended_precision/dense_problem.hpp"

#include <utility>

#include "losses/registry.hpp"
#include "problem/local_data_term.hpp"

namespace swiftmargin::extended_precision {
namespace {

/// Bounds the error of a residual from products that underflow.
constexpr double kUnderflowError = 1e-300;

/// Below this |r| + |t|, the quadratic expansion of exp(r) - 1 - r is more accurate than float64.
constexpr double kMaxQuadraticRadius = 1e-7;

/// Sums the rows of a log-link loss that are within kMaxQuadraticRadius, and zeroes their costs and
/// duals. Their loss is r^2 / 2 and their gap (r + t)^2 / 2, each within (|r| + |t|)^3.
GapSums extract_quadratic_rows(RowState& state) {
  GapSums sums;
  const double origin_error = state.score_error.constant;
  for (Index row = 0; row < state.size(); ++row) {
    const double cost = state.costs[row];
    const double r = state.scores[row];
    const double t = state.duals[row] / cost;
    const double radius = std::abs(r) + std::abs(t) + origin_error;
    if (state.targets[row] == 0.0 || !(radius < kMaxQuadraticRadius)) continue;
    const double error = (radius * (radius + bound_sum_error(8.0))) + (2.0 * origin_error);
    sums += {.loss = 0.5 * cost * r * r,
             .fenchel_young_gap = 0.5 * cost * (r + t) * (r + t),
             .rounding_error = cost * radius * error};
    state.costs[row] = state.duals[row] = 0.0;
  }
  return sums;
}

}  // namespace

DenseProblem::DenseProblem(const ProblemSet& problems, Index problem,
                           const ProblemSummary& problem_summary)
    : summary(problem_summary),
      rows(create_row_state(problems, problem)),
      matrix(Eigen::MatrixXd::Zero(rows.size(), summary.column_count + 1)),
      penalty_scales(matrix.cols()),
      origins(rows.size()) {
  const Index last = summary.column_count;
  problems.matrix().visit([&](const auto& view) {
    for (Index row = 0; row < rows.size(); ++row) {
      const auto source = view.row(rows.rows[row]);
      for (Index entry = 0; entry < source.size; ++entry) {
        matrix(row, source.column(entry)) = source.values[entry];
      }
    }
  });
  if (summary.penalty.intercept.is_fitted) matrix.col(last).setOnes();
  for (Index column = 0; column < last; ++column) {
    penalty_scales[column] = summary.penalty.get_column_scale(column);
  }
  penalty_scales[last] = std::sqrt(summary.penalty.intercept.penalty);

  const LossInfo& loss = get_loss_info(summary.loss);
  rows.score_error = {.per_norm = ExactSum::kRoundingError, .constant = kUnderflowError};
  for (Index row = 0; row < rows.size(); ++row) {
    if (loss.is_translation_invariant) {
      origins[row] = {std::exchange(rows.targets[row], 0.0)};
    } else if (loss.link == Link::kLog && rows.targets[row] > 0.0) {
      // l(s, y) = y l(s - log y, 1)
      origins[row] = compute_log(rows.targets[row]);
      rows.costs[row] *= std::exchange(rows.targets[row], 1.0);
      rows.score_error.constant =
          std::max(rows.score_error.constant, kLogError * (1.0 + std::abs(origins[row].head)));
    }
  }
}

Vector DenseProblem::multiply_exactly(const Vector& model, const ExtendedVector& offsets) const {
  Vector products(rows.size());
  for (Index row = 0; row < rows.size(); ++row) {
    ExactSum sum;
    sum.add_term(-offsets[row].tail);
    sum.add_term(-offsets[row].head);
    for (Index column = 0; column < model.size(); ++column) {
      sum.add_product(matrix(row, column), model[column]);
    }
    products[row] = sum.round_to_float64();
  }
  return products;
}

GapSums DenseProblem::sum_gap_terms(const Vector& model, const ExtendedVector& duals,
                                    const Executor& executor) const {
  RowState state = rows;
  state.scores.head(rows.size()) = multiply_exactly(model, origins);
  state.norms = state.scores.abs();  // Makes score_error.per_norm a relative error.
  for (Index row = 0; row < rows.size(); ++row) state.duals[row] = duals[row].head;
  GapSums sums;
  if (get_loss_info(summary.loss).link == Link::kLog) sums = extract_quadratic_rows(state);
  return sums += state.sum_gap_terms({.bounds_rounding_error = true}, executor);
}

double DenseProblem::compute_loss(Index row, double residual) const {
  return rows.costs[row] * visit_loss(summary.loss, [&](const auto& loss) {
           return loss.compute_value(Pack<1>(residual), Pack<1>(rows.targets[row]))[0];
         });
}

double DenseProblem::compute_row_gap(Index row, double residual, double dual) const {
  const double cost = rows.costs[row];
  return cost * visit_loss(summary.loss, [&](const auto& loss) {
           const Pack<1> y(rows.targets[row]);
           return loss.compute_fenchel_young_gap(Pack<1>(residual), y,
                                                 loss.project_dual(Pack<1>(dual / cost), y))[0];
         });
}

}  // namespace swiftmargin::extended_precision

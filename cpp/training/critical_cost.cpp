#include "training/critical_cost.hpp"

#include "matrix/products.hpp"
#include "solvers/proximal_newton/iteration.hpp"
#include "training/multiclass_fit.hpp"

namespace swiftmargin {
namespace {

/// The largest |v_j| / sqrt(h_j) at the constant model. It is proportional to the costs.
double find_largest_product(const ProblemSet& problems, Index problem, const Executor& executor) {
  const Penalty& penalty = problems.penalty();
  const ProblemSummary summary = summarize_problem(problems, problem, executor);
  if (summary.constant.objective == 0.0) return 0.0;
  RowState state = create_row_state(problems, problem);
  if (penalty.intercept.is_free()) state.scores.setConstant(summary.constant.intercept);
  if (!get_loss_info(summary.loss).is_smooth) {
    state.set_envelope({.min_smoothing = 1e-6 * summary.get_score_scale()});
  }
  proximal_newton::center_scores(state, summary, executor);
  state.update_duals(executor);
  Buffer<double> products(summary.column_count);
  add_transposed(problems.matrix(), state.rows, state.duals.data(), products.span(), executor);

  double largest = 0.0;
  if (penalty.intercept.penalty > 0.0) {
    largest = std::abs(state.duals.sum()) / std::sqrt(penalty.intercept.penalty);
  }
  for (Index column = 0; column < products.size(); ++column) {
    largest = std::max(largest, std::abs(products[column]) / penalty.get_column_scale(column));
  }
  return largest;
}

}  // namespace

double compute_critical_cost_factor(const ProblemSet& problems, const Executor& executor) {
  if (get_loss_info(problems.loss()).target_kind == TargetKind::kMulticlass)
    return problems.penalty().l1_ratio / find_largest_multiclass_product(problems, executor);
  double largest = 0.0;
  for (Index problem = 0; problem < problems.size(); ++problem) {
    largest = std::max(largest, find_largest_product(problems, problem, executor));
  }
  return problems.penalty().l1_ratio / largest;
}

}  // namespace swiftmargin

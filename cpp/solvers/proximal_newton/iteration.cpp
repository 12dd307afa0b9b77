#include "solvers/proximal_newton/iteration.hpp"

#include <array>
#include <utility>

#include "matrix/gram.hpp"
#include "problem/intercept_search.hpp"
#include "problem/line_search.hpp"
#include "solvers/proximal_newton/column_hessian.hpp"

namespace swiftmargin::proximal_newton {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A Gram matrix keeps the columns whose gradient is within this fraction of moving their weight.
constexpr double kRetentionMargin = 0.2;

/// On a path with constant curvature, a Gram matrix is expected to serve this many subproblems.
constexpr double kPathReuseCount = 8.0;

/// Below this work a Gram matrix is always used, because it is robust.
constexpr double kNegligibleGramWork = 1e5;

/// A subproblem returns after this many sweeps' work, so that the driver can check its limits.
constexpr double kMaxSubproblemSweeps = 200.0;

constexpr double kNegligibleCurvature = 1e-200;
constexpr double kMinDamping = 1e-6;

}  // namespace

double center_scores(RowState& state, const ProblemSummary& problem, const Executor& executor) {
  if (!problem.penalty.intercept.is_free()) return 0.0;
  state.update_duals(executor);
  const Eigen::ArrayXd ones = Eigen::ArrayXd::Ones(state.scores.size());
  const double magnitude = state.duals.abs().sum();
  const auto differentiate = [&](std::span<const double> shifts) {
    LineDerivatives derivatives = state.differentiate_along(ones, shifts[0], executor);
    derivatives.magnitude = magnitude;
    return std::vector{derivatives};
  };
  const double shift = find_intercept_shift(
      {differentiate, true, problem.get_score_scale(), problem.data.row_count});
  state.scores += shift;
  return shift;
}

ProximalNewtonIteration::ProximalNewtonIteration(const ProblemSet& problems,
                                                 const ProblemSummary& problem, LocalDataTerm& term,
                                                 Workspace& workspace, std::uint64_t seed)
    : problems_(problems),
      problem_(problem),
      term_(term),
      workspace_(workspace),
      working_set_(workspace.working_set),
      model_(workspace.model),
      random_(seed) {}

Vector ProximalNewtonIteration::gather_weights() const {
  Vector weights(working_set_.size());
  std::ranges::transform(working_set_.get_columns(), weights.data(),
                         [&](Index column) { return model_[column]; });
  return weights;
}

void ProximalNewtonIteration::update_duals(const Executor& executor) {
  model_[problem_.column_count] += center_scores(term_.state(), problem_, executor);
  envelope_sums_ = term_.state().update_duals(executor);
}

void ProximalNewtonIteration::update_gradient(const Executor& executor) {
  gradient_ = -working_set_.multiply_transposed(term_.state().duals, executor);
  entries_read_ += static_cast<double>(working_set_.get_matrix().get_view().n_entries);
  const Penalty penalty = get_penalty(working_set_.get_column_weights());
  const Vector weights = gather_weights();
  violation_ = 0.0;
  for (Index slot = 0; slot < weights.size(); ++slot) {
    violation_ =
        std::max(violation_, compute_violation(penalty, slot, weights[slot], gradient_[slot]));
  }
}

std::vector<ColumnPair> ProximalNewtonIteration::list_pairs() const {
  std::vector<ColumnPair> pairs;
  for (Index slot = 0; slot < working_set_.size(); ++slot) {
    const Index column = working_set_.get_columns()[slot];
    if (column == problem_.column_count) continue;
    const double scale = problem_.penalty.get_column_scale(column);
    pairs.push_back({scale * model_[column], -gradient_[slot] / scale});
  }
  return pairs;
}

std::vector<Index> ProximalNewtonIteration::select_slots(double margin) const {
  const Penalty penalty = get_penalty(working_set_.get_column_weights());
  const Vector weights = gather_weights();
  std::vector<Index> slots;
  for (Index slot = 0; slot < weights.size(); ++slot) {
    const double threshold = (penalty.l1_ratio - margin) * penalty.get_column_scale(slot);
    if (weights[slot] != 0.0 || std::abs(gradient_[slot]) > threshold) slots.push_back(slot);
  }
  return slots;
}

ProximalNewtonIteration::Selection ProximalNewtonIteration::create_selection(
    std::vector<Index> slots) const {
  Selection selection{.slots = {}, .weights = gather_weights()(slots), .column_weights = {}};
  for (const Index slot : slots) {
    selection.column_weights.push_back(working_set_.get_column_weights()[slot]);
  }
  selection.slots = std::move(slots);
  return selection;
}

Vector ProximalNewtonIteration::compute_damped_curvatures() const {
  const RowState& state = term_.state();
  // If no row has a loss, negligible curvatures still give the means that the intercept follows.
  if (state.curvatures.isZero(0.0) && state.duals.isZero(0.0)) {
    return (kNegligibleCurvature / problem_.data.total_cost) * state.costs.head(state.size());
  }
  const double typical_curvature =
      (state.curvatures.sum() + (state.duals.abs().sum() / problem_.get_score_scale())) /
      problem_.data.total_cost;
  return state.curvatures.max((damping_ * typical_curvature) * state.costs).head(state.size());
}

GramHessian ProximalNewtonIteration::create_gram_hessian(const IncrementalGram::Plan& plan,
                                                         const Vector& curvatures,
                                                         const Executor& executor) {
  entries_read_ += workspace_.gram.update(plan, working_set_, curvatures,
                                          problem_.penalty.intercept.is_free(), executor);
  return {workspace_.gram, workspace_.factor};
}

std::pair<Vector, bool> ProximalNewtonIteration::minimize_model(Hessian& hessian,
                                                                std::vector<Index> slots,
                                                                const Subproblem::Limits& limits,
                                                                const Executor& executor) {
  const Selection selection = create_selection(std::move(slots));
  const Penalty penalty = get_penalty(selection.column_weights);
  const double intercept_slope = -term_.state().duals.sum();
  Subproblem subproblem(hessian, penalty, selection.weights,
                        gradient_(selection.slots) - (intercept_slope * hessian.means));
  const bool is_solved = subproblem.minimize(limits, random_, executor);
  entries_read_ += hessian.entries_read;

  Vector step = Vector::Zero(working_set_.size() + 1);
  step(selection.slots) = subproblem.get_step();
  step[working_set_.size()] = -hessian.means.dot(subproblem.get_step());
  return {std::move(step), is_solved};
}

Vector ProximalNewtonIteration::solve_subproblem(double min_reduction, const Executor& executor) {
  const double l1_ratio = problem_.penalty.l1_ratio;
  const std::vector<Index> slots = select_slots(std::min(violation_, 0.1 * l1_ratio));
  if (slots.empty()) return Vector::Zero(working_set_.size() + 1);

  // The columns are used until they have cost more than a Gram matrix would.
  const CompactMatrix& columns = working_set_.get_matrix();
  const Vector curvatures = compute_damped_curvatures();
  const IncrementalGram& gram = workspace_.gram;
  IncrementalGram::Plan plan =
      gram.create_plan(working_set_, slots, select_slots(kRetentionMargin * l1_ratio), curvatures);
  const double gram_work = plan.work + estimate_factorization_work(std::ssize(slots));
  const double sweep_work =
      (20.0 * static_cast<double>(slots.size())) +
      (static_cast<double>(columns.count_entries(slots)) * 2.0 * columns.get_work_per_entry());
  const bool is_reusable =
      workspace_.finished_fit_count > 0 && get_loss_info(problem_.loss).has_constant_curvature;
  const double column_work =
      (is_reusable ? kPathReuseCount : 1.0) * workspace_.expected_sweeps * sweep_work;
  if (gram_work > std::max(column_work, kNegligibleGramWork)) {
    ColumnHessian hessian(columns, slots, curvatures, problem_.penalty.intercept.is_free(),
                          workspace_.scaled_columns, executor);
    const double max_work = std::min(gram_work, kMaxSubproblemSweeps * sweep_work);
    auto [step, is_solved] = minimize_model(
        hessian, slots, {min_reduction * violation_, forcing_term_, max_work}, executor);
    workspace_.expected_sweeps = (is_solved ? 1.0 : 4.0) * hessian.work / sweep_work;
    return step;
  }

  if (plan.reads_rows) {
    // The copy of the whole working set serves later steps too.
    auto all = gram.create_plan(working_set_, select_slots(kInfinity), {}, curvatures);
    if (all.work + estimate_factorization_work(working_set_.size()) < 1.5 * gram_work) {
      plan = std::move(all);
    }
  }
  GramHessian hessian = create_gram_hessian(plan, curvatures, executor);
  const Subproblem::Limits limits{
      .max_violation = 0.01 * std::max(forcing_term_, min_reduction) * violation_,
      .max_work = 10.0 * (gram_work + sweep_work + kNegligibleGramWork)};
  return minimize_model(hessian, plan.slots, limits, executor).first;
}

double ProximalNewtonIteration::minimize_along_direction(const Vector& step, double objective,
                                                         const Executor& executor) {
  const Index size = working_set_.size();
  RowState& state = term_.state();
  state.score_changes.setConstant(state.scores.size(), step[size]);
  entries_read_ +=
      static_cast<double>(working_set_.add_product(step.head(size), state.score_changes, executor));

  // Up to a step size of 1, the L1 term is at most its chord.
  const Penalty penalty = get_penalty(working_set_.get_column_weights());
  const Vector weights = gather_weights();
  LineDerivatives bound;
  for (Index slot = 0; slot < size; ++slot) {
    const double weight = weights[slot];
    const double change = step[slot];
    const double growth = weight * (weight + change) > 0.0
                              ? std::copysign(1.0, weight) * change
                              : std::abs(weight + change) - std::abs(weight);
    bound.first +=
        (penalty.get_l1_weight(slot) * growth) + (penalty.get_l2_weight(slot) * weight * change);
    bound.second += penalty.get_l2_weight(slot) * change * change;
  }
  // Only a full step gives exact zeros. By convexity, the slopes at 1/2 and 1 bound its effect on
  // the loss, without the cancellation of subtracting two losses.
  const auto loss = term_.differentiate_along_direction(std::array{0.0, 0.5, 1.0}, executor);
  const double slope = loss[0].first + bound.first;
  const double full_change = (0.5 * (loss[1].first + loss[2].first + bound.second)) + bound.first;
  double step_size = 1.0;
  if (!(slope < 0.0)) {
    step_size = 0.0;
  } else if (!(full_change <= 0.01 * slope)) {
    step_size = std::min(search_step_size(term_, bound, objective, executor).step_size, 1.0);
  }

  // Rows without curvature may gain some along the step, and a short step shows that they did.
  if (step_size < 0.6) {
    damping_ = std::clamp(4.0 * damping_, 0.03, 1.0);
  } else if (step_size == 1.0) {
    damping_ = damping_ > kMinDamping ? 0.2 * damping_ : 0.0;
  }
  if (step_size == 0.0) return 0.0;
  for (Index slot = 0; slot < size; ++slot) {
    model_[working_set_.get_columns()[slot]] += step_size * step[slot];
  }
  model_[problem_.column_count] +=
      step_size * (step[size] - working_set_.get_offsets().dot(step.head(size)));
  state.scores += step_size * state.score_changes;
  return -step_size * slope;
}

double ProximalNewtonIteration::take_step(double min_reduction, double objective,
                                          const Executor& executor) {
  const double previous_violation = violation_;
  const Vector step = solve_subproblem(min_reduction, executor);
  const double decrease = minimize_along_direction(step, objective, executor);
  if (decrease == 0.0) return 0.0;
  update_duals(executor);
  update_gradient(executor);
  // The more the last step gained, the better the quadratic model is.
  forcing_term_ = violation_ < previous_violation
                      ? std::clamp(0.3 * violation_ / previous_violation, 1e-3, 0.2)
                      : 0.2;
  return decrease;
}

void ProximalNewtonIteration::recompute_scores(const Executor& executor) {
  RowState& state = term_.state();
  const double intercept = model_[problem_.column_count];
  Vector weights = gather_weights();
  if (problem_.penalty.intercept.penalty > 0.0) weights[0] = 0.0;
  state.scores.setZero();
  entries_read_ += static_cast<double>(working_set_.add_product(weights, state.scores, executor));
  state.scores += intercept + working_set_.get_offsets().dot(weights);
  const auto column_weights = Vector::Map(working_set_.get_column_weights().data(), weights.size());
  // A stored entry and its offset add up to at most three times the magnitude of the original.
  const double factor = working_set_.get_offsets().isZero(0.0) ? 1.0 : 3.0;
  state.score_error = bound_score_error(
      problems_, factor * std::sqrt(weights.cwiseAbs2().dot(column_weights)), intercept);
}

Vector ProximalNewtonIteration::solve_on_support(const Vector& rhs, const Executor& executor) {
  const RowState& state = term_.state();
  const Vector curvatures = state.curvatures.head(state.size());
  const bool is_free = problem_.penalty.intercept.is_free();
  const double intercept_rhs = is_free ? rhs[problem_.column_count] : 0.0;
  Vector solution = Vector::Zero(rhs.size());
  if (is_free) solution[problem_.column_count] = intercept_rhs / curvatures.sum();
  const std::vector<Index> slots = select_slots(-kInfinity);
  if (slots.empty()) return solution;
  const auto plan = workspace_.gram.create_plan(working_set_, slots, {}, curvatures);
  if (std::isinf(plan.work)) {
    return Vector::Constant(rhs.size(), std::numeric_limits<double>::quiet_NaN());
  }

  GramHessian hessian = create_gram_hessian(plan, curvatures, executor);
  const Selection support = create_selection(plan.slots);
  std::vector<Index> columns = support.slots;
  for (Index& column : columns) column = working_set_.get_columns()[column];
  const Vector ridge =
      hessian.compute_damping() + ((1.0 - problem_.penalty.l1_ratio) *
                                   Vector::Map(support.column_weights.data(), std::ssize(columns)));
  const Vector means = hessian.means + working_set_.get_offsets()(support.slots);
  const Vector step = hessian.solve(ridge, rhs(columns) - (intercept_rhs * means), executor);
  solution(columns) = step;
  solution[problem_.column_count] -= means.dot(step);
  return solution;
}

}  // namespace swiftmargin::proximal_newton

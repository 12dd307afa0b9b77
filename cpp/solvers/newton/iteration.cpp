#include "solvers/newton/iteration.hpp"

#include <limits>
#include <utility>

#include "base/pack.hpp"

namespace swiftmargin::newton {
namespace {

constexpr Index kSampleRatio = 16;
constexpr double kStepOverhead = 2000.0;

}  // namespace

NewtonIteration::NewtonIteration(NewtonContext& context, DataTerm& term, Vector model)
    : context_(context), term_(term), model_(std::move(model)) {}

void NewtonIteration::update_gradient(const Executor& executor) {
  const Penalty& penalty = context_.problem.penalty;
  const Index last = context_.problem.column_count;
  const DualProduct product = term_.update_duals(executor);
  const DataSummary& data = term_.get_summary();
  context_.counter.add_visits(product.rows_read, data, data.pass_work);
  curvatures_ = product.curvatures;
  envelope_sums_ = product.envelope;

  const auto positive = product.signed_parts.head(last);
  const auto negative = product.signed_parts.tail(last);
  const DualScaling scaling = compute_dual_scaling(product.duals, penalty.intercept);
  gradient_ = model_;
  penalty.apply_hessian(as_span(gradient_));
  Vector residual = gradient_;
  residual.head(last) -= (scaling.positive * positive) + (scaling.negative * negative);
  gradient_.head(last) -= positive + negative;
  gradient_[last] = penalty.intercept.is_fitted
                        ? gradient_[last] - (product.duals.positive - product.duals.negative)
                        : 0.0;
  pair_ = {.weight_norm = penalty.compute_norm(as_span(model_)),
           .intercept = model_[last],
           .duals = product.duals,
           .distance = penalty.compute_dual_norm(as_span(residual))};
}

double NewtonIteration::estimate_suboptimality() const {
  const double weight_part = 0.5 * pair_.distance * pair_.distance;
  const double slope = gradient_[gradient_.size() - 1];
  if (slope == 0.0) return weight_part;
  const double intercept_penalty = context_.problem.penalty.intercept.penalty;
  const double curvature = intercept_penalty > 0.0
                               ? intercept_penalty
                               : curvatures_.total + get_hessian().get_intercept_damping();
  return weight_part + (0.5 * slope * slope / curvature);
}

LineSearchResult NewtonIteration::move_along(const Vector& direction, double min_step_size,
                                             const Executor& executor) {
  if (!direction.allFinite()) return {};
  const Penalty& penalty = context_.problem.penalty;
  const DataSummary& data = term_.get_summary();
  term_.set_direction(direction, executor);
  context_.counter.add_visits(data.row_count, data, data.pass_work);
  const LineSearchResult result = search_step_size(
      term_,
      {.first = penalty.compute_inner_product(as_span(direction), as_span(model_)),
       .second = penalty.compute_inner_product(as_span(direction), as_span(direction))},
      context_.objective, executor);
  if (result.step_size <= min_step_size) return {.decrement = result.decrement};
  model_ += result.step_size * direction;
  term_.apply_step(result.step_size, executor);
  return result;
}

bool NewtonIteration::move_toward(const Vector& target, double min_step_size,
                                  const Executor& executor) {
  return move_along(target - model_, min_step_size, executor).step_size > 0.0;
}

void NewtonIteration::start_from_sample(const Executor& executor) {
  const DataSummary& data = term_.get_summary();
  const Index sample_size = static_cast<Index>(data.row_count) / kSampleRatio;
  if (sample_size < std::max<Index>(500, 2 * model_.size())) return;
  // Scaling the sample's costs up to the full total would overfit it and give a worse start.
  const auto sample = term_.sample_rows(sample_size, 1.0 / kSampleRatio);
  if (!sample) return;
  NewtonIteration iteration(context_, *sample, model_);
  iteration.start_from_sample(executor);
  const double loss = sample->sum_gap_terms({}, executor).loss;
  iteration.solve(3e-3 * loss, 3, data.pass_work, executor);
  move_toward(iteration.model_, 0.0, executor);
}

double NewtonIteration::take_step(double target_gap, const Executor& executor) {
  const auto working_set = term_.select_working_set(model_.size());
  if (!working_set) {
    const Vector direction =
        -context_.system_solver.solve(get_hessian(), gradient_, false, target_gap, executor);
    return move_along(direction, 0.0, executor).decrement;
  }
  NewtonIteration iteration(context_, *working_set, model_);
  const double inner_decrement =
      iteration.solve(0.5 * target_gap, 1, 2.0 * term_.get_summary().pass_work, executor);
  return std::max(inner_decrement, move_along(iteration.model_ - model_, 0.0, executor).decrement);
}

Vector NewtonIteration::solve_accurately(const Vector& rhs, const Executor& executor) {
  return context_.system_solver.solve(get_hessian(), rhs, true, 0.0, executor);
}

double NewtonIteration::solve(double target_gap, int min_steps, double max_work,
                              const Executor& executor) {
  WorkCounter& counter = context_.counter;
  const double final_work = counter.get_work() + max_work;
  double decrement = std::numeric_limits<double>::infinity();
  double suboptimality = decrement;
  for (int step = 0; step < min_steps || counter.get_work() < final_work; ++step) {
    update_gradient(executor);
    const double previous = std::exchange(suboptimality, estimate_suboptimality());
    if (step > 0 && suboptimality <= target_gap) return 0.0;
    if (is_at_precision_limit(decrement, target_gap, suboptimality / previous)) break;
    decrement = take_step(target_gap, executor);
    counter.add_work(kStepOverhead);
    if (counter.has_reached_limit()) break;
  }
  return decrement;
}

}  // namespace swiftmargin::newton

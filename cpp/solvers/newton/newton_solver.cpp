#include "solvers/newton/newton_solver.hpp"

#include <utility>

namespace swiftmargin::newton {
namespace {

/// A warm start is discarded if the line search toward it goes less than this far.
constexpr double kMinWarmStartStep = 0.5;

}  // namespace

NewtonSolver::NewtonSolver(DataTerm& term, const ProblemSummary& problem, NewtonOptions options)
    : term_(term),
      options_(std::move(options)),
      context_{problem,
               {options_.criteria, problem.data.row_count, options_.initial_passes},
               problem.constant.objective,
               options_.dominant ? &*options_.dominant : nullptr},
      iteration_(context_, term, problem.create_constant_model()),
      gap_(problem, options_.criteria.tol),
      schedule_(problem) {}

void NewtonSolver::initialize(const Executor& executor) {
  is_initialized_ = true;
  term_.set_model(get_model(), Precision::kFloat64, executor);
  if (const auto envelope = schedule_.get_initial_envelope())
    term_.set_envelope(*envelope, executor);
  // A stalled solver's model may be a worse start than a fit on a row sample, so try both.
  const bool is_fallback = options_.initial_passes > 0.0;
  const bool is_warm = options_.initial_model &&
                       iteration_.move_toward(*options_.initial_model,
                                              is_fallback ? 0.0 : kMinWarmStartStep, executor);
  options_.initial_model.reset();
  if (!is_warm || is_fallback) iteration_.start_from_sample(executor);
  iteration_.update_gradient(executor);
  estimate_gap(executor);
}

void NewtonSolver::estimate_gap(const Executor& executor) {
  certificate_ = gap_.estimate(term_, iteration_.get_pair(), executor);
  if (!schedule_.is_active() || !context_.problem.penalty.intercept.is_free()) return;
  // Measure the outer loop's progress on the unscaled duals, because scaling adds noise.
  certificate_.row_gap =
      std::min(certificate_.row_gap, term_.sum_gap_terms({}, executor).fenchel_young_gap);
}

double NewtonSolver::estimate_refined_gap(const DominantBlock& dominant) const {
  Vector gradient = iteration_.get_gradient();
  for (const Index column : dominant.columns) gradient[column] = 0.0;
  const double distance = context_.problem.penalty.compute_dual_norm(as_span(gradient));
  return certificate_.row_gap + (0.5 * distance * distance);
}

void NewtonSolver::recompute_scores(const Executor& executor) {
  const DataSummary& data = term_.get_summary();
  term_.set_model(get_model(), Precision::kFloat64, executor);
  context_.counter.add_visits(data.row_count, data, data.pass_work);
}

Progress NewtonSolver::advance(const Executor& executor) {
  if (!is_initialized_) {
    initialize(executor);
    // Only a start other than w = 0 may be accepted without a step.
    if (iteration_.get_pair().weight_norm > 0.0 && gap_.is_sufficient(certificate_)) {
      return evaluate(executor);
    }
  }
  if (std::exchange(is_term_stale_, false)) {
    if (certificate_.weight_scale != 1.0) recompute_scores(executor);
    iteration_.update_gradient(executor);
  }

  const double target_gap = gap_.compute_target(certificate_.objective);
  if (const auto envelope = schedule_.update(iteration_.get_envelope_state(), certificate_,
                                             target_gap, last_decrement_)) {
    // After a restart, the scores still hold the rounding error of earlier, far larger models.
    if (!envelope->is_centered) recompute_scores(executor);
    term_.set_envelope(*envelope, executor);
    iteration_.update_gradient(executor);
  }
  context_.objective =
      schedule_.is_active() ? iteration_.estimate_envelope_objective() : certificate_.objective;
  const double previous_gap = certificate_.computed_gap;
  last_decrement_ = iteration_.take_step(target_gap, executor);
  iteration_.update_gradient(executor);

  estimate_gap(executor);
  if (gap_.is_sufficient(certificate_)) return evaluate(executor);
  const double new_target = gap_.compute_target(certificate_.objective);
  if (const auto* dominant = context_.dominant;
      dominant != nullptr &&
      refinement_safety_factor_ * estimate_refined_gap(*dominant) <= new_target) {
    refinement_safety_factor_ *= 4.0;
    certify_compensated(dominant->solve, executor);
    return report_progress(true);
  }
  if (!is_at_precision_limit(last_decrement_, new_target,
                             certificate_.computed_gap / previous_gap) ||
      (schedule_.is_active() && certificate_.row_gap > new_target)) {
    return report_progress(false);
  }

  certify_compensated(executor);
  return report_progress(true);
}

Progress NewtonSolver::evaluate(const Executor& executor) {
  certificate_ = gap_.certify(term_, iteration_.get_pair(), executor);
  const double tol = gap_.get_tol();
  const bool has_poor_duals = certificate_.relative_gap > std::max(tol, 1e-2) &&
                              last_decrement_ <= 1e-4 * certificate_.objective;
  if (has_poor_duals || gap_.is_limited_by_rounding(certificate_)) certify_compensated(executor);
  return report_progress(true);
}

void NewtonSolver::certify_compensated(const Executor& executor) {
  certify_compensated([&](const Vector& rhs) { return iteration_.solve_accurately(rhs, executor); },
                      executor);
}

void NewtonSolver::certify_compensated(const DualityGap::HessianSolver& solve,
                                       const Executor& executor) {
  const DataSummary& data = term_.get_summary();
  double passes = 0.0;
  certificate_ = gap_.certify_compensated(term_, get_model(), solve, passes, executor);
  context_.counter.add_visits(passes * data.row_count, data, data.pass_work);
  is_term_stale_ = true;
}

StallRule NewtonSolver::get_stall_rule() const {
  return {.window = schedule_.is_active() ? 120.0 : 12.0, .min_objective_decrease = 1e-12};
}

Progress NewtonSolver::report_progress(bool is_exact) const {
  return {.method = "newton",
          .passes = context_.counter.get_passes(),
          .objective = certificate_.objective,
          .error = certificate_.relative_gap,
          .is_exact = is_exact,
          .meets_target = certificate_.meets_target,
          .is_checkpoint = true,
          .remaining_work = 0.5 * context_.counter.get_work()};
}

}  // namespace swiftmargin::newton

#include "solvers/sgd/sgd_solver.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "solvers/sgd/stepper.hpp"

namespace swiftmargin::sgd {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Increases of the loss, as multiples of its initial value, that trigger the safeguard and that
/// stop a run as diverged.
constexpr double kSafeguardLossFactor = 10.0;
constexpr double kDivergenceLossFactor = 1e3;
constexpr double kStepReductionFactor = 0.25;

double compute_relative_norm(double norm, double reference) {
  return norm > 0.0 ? norm / reference : 0.0;
}

}  // namespace

SgdSolver::SgdSolver(const Objective& objective, const SgdOptions& options,
                     std::span<const double> initial_coef)
    : objective_(objective),
      options_(options),
      stepper_(std::make_unique<Stepper>(objective.get_iterate_size(),
                                         objective.has_sparse_steps(options.batch_size), options)),
      sampler_(objective.get_rows(), options.sampling, options.seed),
      safeguard_(options.min_relative_decrease) {
  stepper_->get_iterate().reset(initial_coef, initial_coef, stepper_->create_schedule());
}

SgdSolver::~SgdSolver() = default;

double SgdSolver::get_step() const { return stepper_->get_step(); }

const Solution& SgdSolver::get_solution(StopReason reason) const {
  if (reason == StopReason::kConverged) return get_latest();
  const bool has_diverged =
      reason == StopReason::kDiverged || exceeds_initial_loss(kDivergenceLossFactor);
  return options_.keep_best || has_diverged ? best_ : get_latest();
}

Progress SgdSolver::advance(const Executor& executor) {
  if (!is_initialized_) return initialize(executor);
  const Index count = count_steps_to_next_event();
  std::optional<StopReason> stop = objective_.take_steps(
      sampler_.draw_rows(count * options_.batch_size), options_.batch_size, *stepper_, executor);
  step_count_ += count;
  const bool is_last = step_count_ >= options_.max_steps;
  const bool must_evaluate = stop || is_last || step_count_ % options_.steps_per_evaluation == 0;
  const double previous_loss = get_latest().loss;
  Progress progress = must_evaluate ? evaluate(executor) : get_progress(false);
  if (!stop) stop = progress.stop;
  if (must_evaluate && options_.use_safeguard) stop = apply_safeguard(stop);
  progress.stop = !stop && is_last ? StopReason::kMaxPasses : stop;

  const Index period = options_.steps_per_restart;
  if (!progress.stop && ((period > 0 && step_count_ % period == 0) ||
                         (options_.adaptive_restart && get_latest().loss > previous_loss))) {
    AlignedVector<double> w;
    stepper_->get_iterate().read_w(w);
    objective_.convert_to_coef(w);
    restart_from(w);
  }
  return progress;
}

Progress SgdSolver::evaluate(const Executor& executor) {
  stepper_->get_iterate().read_output(candidate_.coef);
  objective_.convert_to_coef(candidate_.coef);
  evaluate_candidate(executor);
  gradient_norms_.push_back(candidate_.gradient_norm);
  if (!is_initialized_) initial_loss_ = candidate_.loss;
  is_latest_best_ = !is_initialized_ || candidate_.loss < best_.loss;
  if (is_latest_best_) std::swap(best_, candidate_);
  Progress progress = get_progress(true);
  if (exceeds_initial_loss(kDivergenceLossFactor)) {
    // A diverged iterate can have a small gradient; an infinite error ensures that it fails `tol`.
    progress.error = kInfinity;
    progress.stop = StopReason::kDiverged;
  }
  return progress;
}

Progress SgdSolver::initialize(const Executor& executor) {
  Progress progress = evaluate(executor);
  if (!std::isfinite(initial_loss_)) {
    throw std::invalid_argument("The value or the gradient is not finite at the starting point.");
  }
  safeguard_.record_initial_loss(initial_loss_);
  is_initialized_ = true;
  return progress;
}

void SgdSolver::evaluate_candidate(const Executor& executor) {
  candidate_.loss = candidate_.error = candidate_.gradient_norm = kInfinity;
  if (!is_in_safe_range(candidate_.coef)) return;
  const Evaluation evaluation =
      objective_.evaluate(candidate_.coef, objective_.get_rows(),
                          options_.stop_on_error_rate ? nullptr : &gradient_, executor);
  const GradientNorms norms =
      options_.stop_on_error_rate ? GradientNorms{} : compute_gradient_norms();
  if (!std::isfinite(evaluation.loss) || !std::isfinite(norms.euclidean)) return;
  candidate_.loss = evaluation.loss;
  candidate_.gradient_norm = norms.euclidean;
  if (options_.stop_on_error_rate) {
    candidate_.error = evaluation.error_rate;
    return;
  }
  if (!is_initialized_) set_reference_norms(norms, executor);
  candidate_.error =
      std::max(compute_relative_norm(norms.euclidean, reference_norms_.euclidean),
               compute_relative_norm(norms.preconditioned, reference_norms_.preconditioned));
}

SgdSolver::GradientNorms SgdSolver::compute_gradient_norms() {
  return {.euclidean = compute_norm(gradient_),
          .preconditioned = objective_.compute_preconditioned_norm(gradient_)};
}

/// One row of huge norm can dominate the initial gradient, so that fitting only that row would
/// satisfy `tol`. The reference therefore omits the contribution of such rows.
void SgdSolver::set_reference_norms(const GradientNorms& initial_norms, const Executor& executor) {
  reference_norms_ = initial_norms;
  const auto inliers = objective_.select_inlier_rows();
  if (!inliers) return;
  objective_.compute_gradient(candidate_.coef, *inliers, gradient_, executor);
  const GradientNorms inlier_norms = compute_gradient_norms();
  if (inlier_norms.euclidean == 0.0) return;
  const double fraction =
      static_cast<double>(inliers->size()) / static_cast<double>(objective_.get_rows().size());
  reference_norms_ = {
      .euclidean = std::min(initial_norms.euclidean, fraction * inlier_norms.euclidean),
      .preconditioned =
          std::min(initial_norms.preconditioned, fraction * inlier_norms.preconditioned)};
}

/// The events are an evaluation, a restart, the last step and the end of one pass.
Index SgdSolver::count_steps_to_next_event() const {
  const auto count_to_multiple = [&](Index period) { return period - (step_count_ % period); };
  const Index steps_per_pass = ((std::ssize(objective_.get_rows()) - 1) / options_.batch_size) + 1;
  const Index count = std::min({steps_per_pass, options_.max_steps - step_count_,
                                count_to_multiple(options_.steps_per_evaluation)});
  if (options_.steps_per_restart == 0) return count;
  return std::min(count, count_to_multiple(options_.steps_per_restart));
}

Progress SgdSolver::get_progress(bool is_exact) const {
  return {.method = options_.rho > 0.0 ? "accelerated" : "sgd",
          .passes = static_cast<double>(step_count_) * static_cast<double>(options_.batch_size) /
                    static_cast<double>(objective_.get_rows().size()),
          .objective = get_latest().loss,
          .error = get_latest().error,
          .is_exact = is_exact};
}

bool SgdSolver::exceeds_initial_loss(double factor) const {
  return get_latest().loss - initial_loss_ >
         factor * std::max(std::abs(initial_loss_), options_.loss_scale);
}

void SgdSolver::restart_from(std::span<const double> coef) {
  stepper_->get_iterate().reset(coef, coef, stepper_->create_schedule());
  ++restart_count_;
}

std::optional<StopReason> SgdSolver::apply_safeguard(std::optional<StopReason> failure) {
  using Action = Safeguard::Action;
  if (failure == StopReason::kStalled) return failure;
  const bool has_diverged = failure.has_value() || exceeds_initial_loss(kSafeguardLossFactor);
  const Action action =
      safeguard_.select_action(get_latest().loss, get_progress(true).passes, has_diverged);
  if (action == Action::kStop) return has_diverged ? StopReason::kDiverged : StopReason::kStalled;
  if (action == Action::kReduceStep) stepper_->set_step(kStepReductionFactor * get_step());
  if (action != Action::kContinue) restart_from(best_.coef);
  return std::nullopt;
}

}  // namespace swiftmargin::sgd

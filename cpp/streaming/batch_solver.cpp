#include "streaming/batch_solver.hpp"

#include <cmath>
#include <utility>

#include "problem/line_search.hpp"
#include "solvers/conjugate_gradients.hpp"

namespace swiftmargin::streaming {
namespace {

/// Late in a stream, the center is within tol of the optimum before the batch has had any effect.
/// So the gap must also be within this multiple of tol times the improvement on the center.
constexpr double kImprovementFactor = 10.0;
constexpr double kMinRelativeTarget = 1e-13;

/// Limits on the factor by which conjugate gradients reduce the residual.
constexpr double kMinForcingTerm = 0.1;
constexpr double kMaxForcingTerm = 0.5;

/// Used when the objective has converged but the gap has not, as with a column of large values.
constexpr double kRefinementForcingTerm = 1e-8;

/// A free intercept has almost no precision at first, so its gradient dominates the gap. Above this
/// fraction, a step solves for the intercepts alone.
constexpr double kMaxInterceptFraction = 0.99;

}  // namespace

BatchSolver::BatchSolver(BatchTerm& term, const PrecisionMatrix& precision, Vector center,
                         double tol, const Executor& executor)
    : term_(term),
      precision_(precision),
      center_(std::move(center)),
      displacement_(Vector::Zero(center_.size())),
      penalty_gradient_(Vector::Zero(center_.size())),
      tol_(tol) {
  term_.set_model(center_, executor);
  update_gap(executor);
  initial_loss_ = objective_;
  if (!term_.is_near_overflow()) return;
  displacement_ = -center_;
  precision_.add_product(displacement_, penalty_gradient_);
  term_.set_model(get_model(), executor);
  update_gap(executor);
}

void BatchSolver::update_gap(const Executor& executor) {
  objective_ = term_.update_derivatives() + (0.5 * displacement_.dot(penalty_gradient_));
  negative_gradient_ = -(term_.compute_gradient(executor) + penalty_gradient_);
  Vector solved;
  precision_.solve(negative_gradient_, solved);
  gap_ = 0.5 * std::abs(negative_gradient_.dot(solved));
  const Index count = term_.get_output_count();
  const double intercept_gap = 0.5 * negative_gradient_.tail(count).dot(solved.tail(count));
  needs_intercept_step_ = !needs_intercept_step_ && intercept_gap > kMaxInterceptFraction * gap_;
  passes_ += 1.0;
}

double BatchSolver::compute_target(double improvement) const {
  return std::min(tol_ * objective_, std::max(kImprovementFactor * tol_ * improvement,
                                              kMinRelativeTarget * objective_));
}

Progress BatchSolver::evaluate(const Executor& /*executor*/) {
  return {.method = "newton",
          .passes = passes_,
          .objective = objective_,
          .error = objective_ == 0.0 ? 0.0 : gap_ / objective_,
          .is_exact = true,
          .meets_target = objective_ == 0.0 || gap_ <= compute_target(initial_loss_ - objective_),
          .is_checkpoint = true};
}

Vector BatchSolver::multiply_hessian(const Vector& vector, const Executor& executor) {
  Vector product = term_.multiply_hessian(vector, executor);
  precision_.add_product(vector, product);
  passes_ += 1.0;
  return product;
}

Vector BatchSolver::compute_intercept_direction(const Executor& executor) {
  const Index count = term_.get_output_count();
  Vector direction = Vector::Zero(center_.size());
  direction.tail(count) = solve_conjugate_gradients(
      [&](const Vector& intercepts, Vector& product) {
        direction.tail(count) = intercepts;
        product = multiply_hessian(direction, executor).tail(count);
      },
      [](const Vector& rhs, Vector& solution) { solution = rhs; }, negative_gradient_.tail(count),
      1e-3, [] { return false; });
  return direction;
}

Vector BatchSolver::compute_direction(const Executor& executor) {
  // `precision_` is a good preconditioner once it dominates the batch's Hessian. That Hessian is
  // added only after `max_iterations` CG iterations, which cost about as much as the rebuild.
  const Index max_iterations = precision_.estimate_update_cost();
  const bool is_rebuilt = is_preconditioner_stale_;
  if (is_rebuilt) {
    preconditioner_ = precision_.clone();
    preconditioner_->add_hessian(term_, executor);
    preconditioner_->factorize(executor);
    passes_ += 1.0;
  }
  const PrecisionMatrix& preconditioner = preconditioner_ ? *preconditioner_ : precision_;
  const double target = compute_target(initial_loss_ - objective_);
  const double forcing_term =
      decrement_ < 1e-3 * target
          ? kRefinementForcingTerm
          : std::clamp(0.7 * std::sqrt(target / gap_), kMinForcingTerm, kMaxForcingTerm);
  Index iteration_count = 0;
  Vector direction = solve_conjugate_gradients(
      [&](const Vector& vector, Vector& product) { product = multiply_hessian(vector, executor); },
      [&](const Vector& rhs, Vector& solution) { preconditioner.solve(rhs, solution); },
      negative_gradient_, forcing_term,
      [&] { return ++iteration_count >= max_iterations && !is_rebuilt; });
  is_preconditioner_stale_ = iteration_count >= max_iterations;
  return direction;
}

Progress BatchSolver::advance(const Executor& executor) {
  const bool is_finite = std::isfinite(objective_) && std::isfinite(gap_);
  double step_size = 0.0;
  if (is_finite && gap_ > 0.0) {
    const Vector direction =
        needs_intercept_step_ ? compute_intercept_direction(executor) : compute_direction(executor);
    Vector product = Vector::Zero(direction.size());
    precision_.add_product(direction, product);
    term_.set_direction(direction, executor);
    const auto differentiate = [&](std::span<const double> step_sizes) {
      std::vector<LineDerivatives> derivatives(step_sizes.size());
      std::ranges::transform(step_sizes, derivatives.begin(), [&](double trial) {
        return term_.differentiate_along_direction(trial);
      });
      return derivatives;
    };
    const LineDerivatives penalty{direction.dot(penalty_gradient_), direction.dot(product)};
    const LineSearchResult search = search_step_size(differentiate, 1, penalty, objective_);
    step_size = search.step_size;
    if (!needs_intercept_step_) decrement_ = search.decrement;
    if (step_size > 0.0) {
      displacement_ += step_size * direction;
      penalty_gradient_ += step_size * product;
      term_.apply_step(step_size);
      update_gap(executor);
    } else if (std::exchange(needs_intercept_step_, false)) {
      return evaluate(executor);
    }
  }
  Progress progress = evaluate(executor);
  if (step_size == 0.0) progress.stop = is_finite ? StopReason::kStalled : StopReason::kDiverged;
  return progress;
}

}  // namespace swiftmargin::streaming

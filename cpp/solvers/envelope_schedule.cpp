#include "solvers/envelope_schedule.hpp"

#include <algorithm>
#include <utility>

#include "losses/registry.hpp"

namespace swiftmargin {
namespace {

/// Each round multiplies the smoothing by kSmoothingFactor, down to kTypicalMinSmoothing. Below
/// that it decreases only after a round that failed to halve the constraint residual.
constexpr double kSmoothingFactor = 0.4;
constexpr double kTypicalMinSmoothing = 1e-4;

/// With less smoothing, the rounding error of a score would span the duals of a non-smooth loss.
constexpr double kMinSmoothing = 1e-14;

/// A smooth loss is capped once a row's curvature exceeds the objective's scale by this factor.
constexpr double kMaxCurvatureRatio = 1e8;

/// With sparse duals, the scale is a support row's share of the objective. Far above it the loss
/// acts as a hard margin, and a Newton step changes only a few support rows. Continuation from a
/// cap below that share changes many at once.
constexpr double kMaxSupportCurvatureRatio = 20.0;
constexpr double kInitialSupportCurvatureRatio = 0.25;

/// After the objective has fallen by this factor, the duals are of the wrong order of magnitude.
constexpr double kRestartRatio = 1e2;

}  // namespace

EnvelopeSchedule::EnvelopeSchedule(const ProblemSummary& problem)
    : loss_(get_loss_info(problem.loss)),
      score_scale_(problem.get_score_scale()),
      mean_cost_(problem.data.total_cost / problem.data.row_count),
      support_count_(
          std::min(problem.data.row_count, static_cast<double>(problem.column_count + 1))),
      is_active_(!loss_.is_smooth),
      objective_scale_(problem.constant.objective),
      best_objective_(objective_scale_),
      max_interior_margin_(1e-6 * score_scale_) {
  if (loss_.target_kind == TargetKind::kReal) {
    const double half_width = visit_loss(problem.loss, [](const auto& function) {
      return function.compute_slack(Pack<1>(0.0), Pack<1>(0.0))[0];
    });
    max_interior_margin_ = std::clamp(0.5 * half_width, 0.0, max_interior_margin_);
  }
}

Envelope EnvelopeSchedule::create_envelope() const {
  const double smoothing = relative_smoothing_ * score_scale_;
  return {.min_smoothing = loss_.is_smooth ? 0.0 : smoothing,
          .max_curvature = objective_scale_ / (score_scale_ * smoothing)};
}

std::optional<Envelope> EnvelopeSchedule::get_initial_envelope() const {
  return is_active_ ? std::optional(create_envelope()) : std::nullopt;
}

void EnvelopeSchedule::reduce_smoothing(double constraint_residual) {
  const bool has_progressed =
      constraint_residual < 0.5 * std::exchange(previous_residual_, constraint_residual);
  if (relative_smoothing_ > kTypicalMinSmoothing || !has_progressed) {
    relative_smoothing_ *= kSmoothingFactor;
  }
  if (!loss_.is_smooth) relative_smoothing_ = std::max(relative_smoothing_, kMinSmoothing);
}

std::optional<Envelope> EnvelopeSchedule::update(const EnvelopeState& state,
                                                 const Certificate& estimate, double target_gap,
                                                 double last_decrement) {
  best_objective_ = std::min(best_objective_, estimate.objective);
  if (!is_active_) {
    const CurvatureSums& curvatures = state.curvatures;
    const double curvature_scale = estimate.objective / (score_scale_ * score_scale_);
    is_active_ = loss_.has_sparse_duals
                     ? loss_.typical_curvature * mean_cost_ >
                           kMaxSupportCurvatureRatio * curvature_scale / support_count_
                     : curvatures.total >
                           kMaxCurvatureRatio * curvature_scale * curvatures.hessian_row_count;
    if (!is_active_) return std::nullopt;
    objective_scale_ = estimate.objective;
    relative_smoothing_ = loss_.has_sparse_duals ? support_count_ / kInitialSupportCurvatureRatio
                                                 : kTypicalMinSmoothing;
    return create_envelope();
  }

  const EnvelopeSums& sums = state.sums;

  // Where the smoothed loss dominates, a small sum may only show that the cap is too low.
  double objective = state.objective;
  if (2.0 * sums.loss > objective) objective = std::max(objective, objective_scale_);
  objective = std::min(objective, best_objective_);
  if (!(objective > 0.0)) return std::nullopt;
  if (kRestartRatio * objective < objective_scale_) {
    objective_scale_ = objective;
    return create_envelope();
  }
  // If every D_i is 0, or in columns of large values, the gradient overstates the suboptimality.
  const double suboptimality = std::min(state.suboptimality, 1e3 * last_decrement);
  if (suboptimality > sums.constraint_residual) return std::nullopt;
  // Less smoothing makes the duals more sensitive to rounding, so it stops once it has done its
  // job.
  if (estimate.row_gap > 0.5 * target_gap) reduce_smoothing(sums.constraint_residual);
  objective_scale_ = objective;
  Envelope envelope = create_envelope();
  envelope.is_centered = true;
  // Support rows that end just inside the zero-loss region do not add C times their rounding error
  // to the gap. The offset itself adds the margin times the sum of |theta|.
  const double dual_magnitude = state.duals.positive + state.duals.negative;

  const double envelope_target = target_gap * std::min(objective / estimate.objective, 1.0);
  envelope.interior_margin =
      std::min(0.05 * envelope_target / dual_magnitude, max_interior_margin_);
  return envelope;
}

}  // namespace swiftmargin

#include "distributed/admm_solver.hpp"

#include <algorithm>
#include <cmath>

#include "base/pack.hpp"

namespace swiftmargin::distributed {
namespace {

/// The first iterations may raise the gap far above its initial value, so no rule counts them.
constexpr Index kWarmUpIterations = 5;

/// Over-relaxation accelerates the slow components of the error but makes the fast ones oscillate,
/// so it increases gradually from 1. With inexact local solves, 1.6 diverged on sorted blocks.
constexpr double kMaxRelaxation = 1.4;
constexpr double kRelaxationIncrement = 0.05;

/// Over-relaxation ends if the gap does not decrease by that fraction in that many iterations.
constexpr double kMinRelaxedDecrease = 0.3;
constexpr double kRelaxationStallWindow = 10.0;

/// ADMM converges for any fixed penalty, so the number of changes is bounded.
constexpr int kMaxPenaltyUpdates = 16;
constexpr Index kPenaltyUpdateInterval = 4;

/// Certifying takes several rounds and model-sized messages, so it waits until the predicted gap is
/// below the target by this factor.
constexpr double kCertificationMargin = 1.5;

/// The number of iterations over which stalls and the convergence rate are measured.
constexpr Index kProgressWindow = 40;

}  // namespace

AdmmSolver::AdmmSolver(Coordinator& coordinator, RemoteDataTerm& term,
                       const ProblemSummary& problem, const RemoteDominantColumns* dominant,
                       double tol)
    : coordinator_(coordinator),
      term_(term),
      problem_(problem),
      dominant_(dominant),
      gap_(problem, tol),
      parameters_{.initial_intercept = problem.constant.intercept},
      relaxation_stall_(kMinRelaxedDecrease),
      max_relaxation_(kMaxRelaxation) {
  if (dominant == nullptr) return;
  const dual_ascent::DominantColumns& basis = dominant->basis;
  std::vector<double> column_weights(basis.size());
  std::ranges::transform(basis.columns, column_weights.begin(),
                         [&](Index column) { return problem.penalty.get_column_weight(column); });
  coordinator.rotate_columns(basis.columns, as_span(basis.means),
                             std::span(basis.factor.data(), basis.factor.size()), column_weights);
}

Progress AdmmSolver::advance(const Executor& executor) {
  const AdmmReport report = coordinator_.iterate_admm(parameters_);
  passes_ += report.rows_read / problem_.data.row_count;
  certificate_ = gap_.estimate({.loss = report.loss, .fenchel_young_gap = report.fenchel_young_gap},
                               {std::sqrt(report.squared_weight_norm), report.intercept, duals_,
                                std::sqrt(report.squared_distance)});
  duals_ = {.positive = report.positive_dual_sum, .negative = report.negative_dual_sum};
  const double estimate = certificate_.computed_gap / certificate_.objective;
  // The report is one iteration old, so extrapolate the last decrease.
  const double decrease = gap_estimates_.empty() ? 1.0 : estimate / gap_estimates_.back();
  const double predicted_ratio =
      compute_gap_ratio() * std::pow(std::clamp(decrease, 0.3, 1.0), 0.8);
  gap_estimates_.push_back(estimate);
  update_parameters(report);
  if (!(kCertificationMargin * gap_correction_ * predicted_ratio <= 1.0))
    return report_progress(false);

  Progress progress = evaluate(executor);
  gap_correction_ = compute_gap_ratio() / predicted_ratio;
  return progress;
}

void AdmmSolver::update_parameters(const AdmmReport& report) {
  const Index iteration = std::ssize(gap_estimates_);
  const auto time = static_cast<double>(iteration);
  if (iteration > kWarmUpIterations) {
    relaxation_stall_.record(gap_estimates_.back(), time);
    if (time - relaxation_stall_.get_best_time() >= kRelaxationStallWindow) max_relaxation_ = 1.0;
  }
  parameters_.relaxation = std::min(1.0 + (kRelaxationIncrement * time), max_relaxation_);

  // Residual balancing: a larger penalty moves the duals faster and the model slower.
  if (iteration <= kWarmUpIterations || penalty_update_count_ == kMaxPenaltyUpdates ||
      iteration < last_penalty_update_ + kPenaltyUpdateInterval) {
    return;
  }
  const bool should_increase = report.fenchel_young_gap > 10.0 * report.squared_distance;
  const bool should_decrease = report.squared_distance > 10.0 * report.fenchel_young_gap;
  if (should_increase == should_decrease) return;
  parameters_.admm_penalty *= should_increase ? 2.0 : 0.5;
  ++penalty_update_count_;
  last_penalty_update_ = iteration;
}

double AdmmSolver::compute_gap_ratio() const {
  return std::max(certificate_.computed_gap / gap_.compute_target(certificate_.objective),
                  certificate_.relative_gap / gap_.get_tol());
}

Progress AdmmSolver::evaluate(const Executor& executor) {
  const Penalty& penalty = problem_.penalty;
  const std::vector<double> model = coordinator_.load_admm_solution();
  model_ = Vector::Map(model.data(), std::ssize(model));
  if (dominant_ != nullptr) {
    term_.set_refinement_curvatures(dominant_->remaining_curvature);
    certificate_ = gap_.certify_compensated(
        term_, model_, dominant_->create_hessian_solver(term_, penalty.intercept), passes_,
        executor);
    return report_progress(true);
  }
  // The scores and X' theta are recomputed, so that accumulated error cannot understate the gap.
  term_.set_model(model_, Precision::kFloat64, executor);
  const auto [duals, product] = term_.scale_duals(compute_dual_scaling(duals_, penalty.intercept));
  passes_ += 2.0;
  Vector residual = model_;
  penalty.apply_hessian(as_span(residual));
  residual -= product;
  // Rounding leaves an imbalance, which `certify` scales away. This bounds how far that moves v.
  const DualScaling scaling = compute_dual_scaling(duals, penalty.intercept);
  const double scaling_error = ((1.0 - scaling.positive) * duals.positive_norm) +
                               ((1.0 - scaling.negative) * duals.negative_norm);
  certificate_ = gap_.certify(term_,
                              {penalty.compute_norm(model), model.back(), duals,
                               penalty.compute_dual_norm(as_span(residual)) + scaling_error},
                              executor);
  if (gap_.is_limited_by_rounding(certificate_)) {
    certificate_ = gap_.certify_compensated(term_, model_, nullptr, passes_, executor);
  }
  return report_progress(true);
}

StallRule AdmmSolver::get_stall_rule() const {
  return {.window = kProgressWindow, .min_objective_decrease = 0.1};
}

Progress AdmmSolver::report_progress(bool is_exact) const {
  const Index iteration = std::ssize(gap_estimates_);
  double remaining_rounds = 0.0;
  if (iteration > kWarmUpIterations + kProgressWindow) {
    const auto estimates = std::span(gap_estimates_).subspan(kWarmUpIterations);
    const double earlier = std::ranges::min(estimates.first(estimates.size() - kProgressWindow));
    const double log_decrease = std::log(earlier / std::ranges::min(estimates));
    remaining_rounds = kProgressWindow * std::log(compute_gap_ratio()) / log_decrease;
  }
  return {.method = "dual",
          .passes = passes_,
          .objective = certificate_.objective,
          .error = certificate_.relative_gap,
          .is_exact = is_exact,
          .meets_target = certificate_.meets_target,
          .is_checkpoint = iteration > kWarmUpIterations,
          .remaining_work = remaining_rounds};
}

}  // namespace swiftmargin::distributed

#include "problem/duality_gap.hpp"

#include <algorithm>
#include <cmath>

#include "base/pack.hpp"
#include "problem/intercept_search.hpp"

namespace swiftmargin {
namespace {

/// The gap must not exceed this factor * tol * (constant model's objective - objective).
constexpr double kImprovementFactor = 10.0;

/// A relative gap that is at the level of its own rounding error.
constexpr double kRoundingGap = 1e-13;

constexpr int kMaxRefinements = 12;

/// The cost of one compensated product, in passes.
constexpr double kCompensatedPasses = 1.0;

double square(double value) { return value * value; }

/// The gradient of R at `model` minus the sum of theta_i (x_i, 1), or 0 where R has a kink.
Vector compute_dual_residual(const Penalty& penalty, const Vector& model,
                             const CompensatedVector& product) {
  const Index last = model.size() - 1;
  Vector residual = model;
  penalty.apply_gradient(as_span(residual));
  residual -= Vector::Map(product.heads.data(), model.size());
  residual -= Vector::Map(product.tails.data(), model.size());
  if (!penalty.intercept.is_fitted) residual[last] = 0.0;
  if (!penalty.has_l1_term()) return residual;
  for (Index column = 0; column < last + (penalty.intercept.is_free() ? 0 : 1); ++column) {
    if (model[column] == 0.0) residual[column] = 0.0;
  }
  return residual;
}

/// A pair whose error also covers the rounding of h, of the weight and of scaling the product.
ColumnPair add_scaling_error(ColumnPair pair, const ProblemSummary& problem) {
  const Penalty& penalty = problem.penalty;
  pair.error += bound_sum_error(penalty.is_uniform() ? 4.0 : 4.0 + problem.data.row_count) *
                (std::abs(pair.product) + ((1.0 - penalty.l1_ratio) * std::abs(pair.weight)));
  return pair;
}

/// The ColumnPair of a penalized intercept; zeros if the intercept is free or not fitted.
ColumnPair create_intercept_pair(const Intercept& intercept, double b, double dual_sum,
                                 double dual_sum_error) {
  if (intercept.penalty == 0.0) return {};
  const double scale = std::sqrt(intercept.penalty);
  return {scale * b, dual_sum / scale, dual_sum_error / scale};
}

}  // namespace

DualScaling compute_dual_scaling(const DualSums& duals, const Intercept& intercept) {
  if (!intercept.is_free() || duals.positive == duals.negative) return {};
  if (duals.positive > duals.negative) return {.positive = duals.negative / duals.positive};
  return {.negative = duals.positive / duals.negative};
}

double bound_relative_gap(double gap, double objective, double objective_error, double term_count) {
  const double sum_error = bound_sum_error(term_count);
  const double min_objective = ((1.0 - sum_error) * objective) - objective_error;
  // The last term covers the rounding of the costs. No objective is negative, so 1 is a bound.
  const double relative_gap =
      ((1.0 + (4.0 * sum_error)) * gap / min_objective) + (8.0 * kUnitRoundoff);
  return min_objective > 0.0 && relative_gap < 1.0 ? relative_gap : 1.0;
}

DualityGap::DualityGap(const ProblemSummary& problem, double tol) : problem_(problem), tol_(tol) {
  // With uncorrelated terms, ||X' theta||^2 is the sum of theta_i^2 ||x_i||^2.
  const DataSummary& data = problem.data;
  const double objective = problem.constant.objective;
  const double mean_dual = objective / (data.row_count * problem.get_score_scale());
  noise_improvement_ = std::min(objective, data.row_count * square(mean_dual) *
                                               (data.weighted_squared_norm_sum / data.total_cost));
}

double DualityGap::compute_target(double objective) const {
  double target = std::max(kImprovementFactor * tol_ * (problem_.constant.objective - objective),
                           kRoundingGap * objective);
  // With a piecewise linear loss, w = 0 can be exactly optimal, so the target needs a floor.
  if (!get_loss_info(problem_.loss).is_smooth) {
    target = std::max(target, square(std::min(tol_, 1e-4)) * noise_improvement_);
  }
  return std::min(target, tol_ * objective);
}

bool DualityGap::is_limited_by_rounding(const Certificate& certificate) const {
  const double rounding =
      certificate.relative_gap - (certificate.computed_gap / certificate.objective);
  return certificate.relative_gap > tol_ && rounding > 0.25 * tol_;
}

Certificate DualityGap::combine_terms(const Candidate& candidate, const PenaltyTerms& terms) const {
  const GapSums& rows = candidate.rows;
  const double scale = candidate.query.scale;
  const double intercept_penalty = problem_.penalty.intercept.penalty;
  const double distance = terms.distance + (std::abs(scale - 1.0) * terms.weight_norm);
  const double intercept_residual =
      std::abs((intercept_penalty * candidate.intercept) - terms.dual_sum);
  const auto compute_penalty_gap = [&](bool with_errors) {
    if (problem_.penalty.has_l1_term()) {
      return sum_column_gaps(terms, scale, candidate.intercept, with_errors);
    }
    const double gap = 0.5 * square(distance + (with_errors ? terms.distance_error : 0.0));
    if (intercept_penalty == 0.0) return gap;
    const double residual = intercept_residual + (with_errors ? terms.dual_sum_error : 0.0);
    return gap + (0.5 * square(residual) / intercept_penalty);
  };
  double l1_norm = 0.0;
  for (const ColumnPair& column : terms.columns) l1_norm += std::abs(column.weight);

  Certificate certificate{.weight_scale = scale, .intercept = candidate.intercept};
  certificate.objective =
      rows.loss + problem_.penalty.compute_value(scale * terms.weight_norm, candidate.intercept,
                                                 scale * l1_norm);
  certificate.row_gap = std::max(rows.fenchel_young_gap, 0.0);
  certificate.computed_gap = certificate.row_gap + compute_penalty_gap(false);
  certificate.meets_target = certificate.computed_gap <= compute_target(certificate.objective);

  // Scaling duals by 1 - imbalance moves their Fenchel-Young gap toward that of t = 0, the loss.
  const double gap = certificate.row_gap + rows.rounding_error +
                     (terms.imbalance * (rows.loss + rows.rounding_error)) +
                     compute_penalty_gap(true);
  certificate.relative_gap =
      bound_relative_gap(gap, certificate.objective, rows.rounding_error,
                         problem_.data.row_count + static_cast<double>(problem_.column_count));
  return certificate;
}

double DualityGap::sum_column_gaps(const PenaltyTerms& terms, double weight_scale, double intercept,
                                   bool with_errors) const {
  const auto compute_gap = [&](ColumnPair pair, double scale) {
    pair.weight *= scale;
    pair.product *= terms.dual_scale;
    pair.error = with_errors ? terms.dual_scale * pair.error : 0.0;
    return problem_.penalty.bound_fenchel_young_gap(pair);
  };
  const ColumnPair intercept_pair = create_intercept_pair(problem_.penalty.intercept, intercept,
                                                          terms.dual_sum, terms.dual_sum_error);
  double gap = compute_gap(add_scaling_error(intercept_pair, problem_), 1.0);
  for (const ColumnPair& pair : terms.columns) gap += compute_gap(pair, weight_scale);
  return gap;
}

void DualityGap::select_dual_scale(PenaltyTerms& terms, double intercept) const {
  const Penalty& penalty = problem_.penalty;
  const ColumnPair intercept_pair = add_scaling_error(
      create_intercept_pair(penalty.intercept, intercept, terms.dual_sum, terms.dual_sum_error),
      problem_);
  const double unscaled_gap = sum_column_gaps(terms, 1.0, intercept, true);
  terms.dual_scale = std::min(penalty.compute_dual_scale(terms.columns),
                              penalty.compute_dual_scale({&intercept_pair, 1}));
  // Below l1_ratio = 1 any scale is feasible. Scaling adds about this much to the rows' gap.
  const double row_gap =
      problem_.constant.objective *
      std::pow(1.0 - terms.dual_scale, get_loss_info(problem_.loss).is_smooth ? 2.0 : 1.0);
  if (unscaled_gap < row_gap + sum_column_gaps(terms, 1.0, intercept, true)) terms.dual_scale = 1.0;
}

DualScaling DualityGap::get_scaling(const DualSums& duals, const PenaltyTerms& terms) const {
  const DualScaling scaling = compute_dual_scaling(duals, problem_.penalty.intercept);
  return {terms.dual_scale * scaling.positive, terms.dual_scale * scaling.negative};
}

DualityGap::PenaltyTerms DualityGap::compute_penalty_terms(const PrimalDualPair& pair,
                                                           bool with_errors) const {
  const DualSums& duals = pair.duals;
  PenaltyTerms terms{.weight_norm = pair.weight_norm,
                     .distance = pair.distance,
                     .dual_sum = duals.positive - duals.negative};
  double product_error = 0.0;  // Bounds the dual norm of v's error, and so each entry.
  if (with_errors) {
    const double sum_error = bound_sum_error(problem_.data.row_count);
    terms.imbalance = problem_.penalty.intercept.is_free() ? 2.0 * sum_error : 0.0;
    product_error = (sum_error + terms.imbalance) * (duals.positive_norm + duals.negative_norm);
    terms.distance_error = product_error + (bound_sum_error(4.0) * pair.weight_norm);
    terms.dual_sum_error = sum_error * (duals.positive + duals.negative);
  }
  if (!problem_.penalty.has_l1_term()) return terms;
  const auto add_column = [&](double weight, double product) {
    terms.columns.push_back(add_scaling_error({weight, product, product_error}, problem_));
  };
  for (const ColumnPair& column : pair.columns) add_column(column.weight, column.product);
  // The unlisted columns add nothing unless the error could make them infeasible. In that case, one
  // product with their largest possible norm bounds their gaps.
  const double max_unlisted = kListedProductRatio * problem_.penalty.l1_ratio;
  if (product_error > 0.5 * max_unlisted) {
    add_column(0.0, std::sqrt(static_cast<double>(problem_.column_count)) *
                        (max_unlisted + product_error));
  }
  select_dual_scale(terms, pair.intercept);
  return terms;
}

DualityGap::PenaltyTerms DualityGap::compute_compensated_terms(
    const Vector& model, const CompensatedVector& product) const {
  const Penalty& penalty = problem_.penalty;
  const Vector residual = compute_dual_residual(penalty, model, product);
  const double sum_error = bound_compensated_error(problem_.data.row_count);
  const double dual_magnitude = product.magnitudes.back();
  PenaltyTerms terms{.weight_norm = penalty.compute_norm(as_span(model)),
                     .distance = penalty.compute_dual_norm(as_span(residual)),
                     .dual_sum = product.heads.back()};
  terms.dual_sum_error =
      (sum_error * dual_magnitude) + (bound_sum_error(1.0) * std::abs(terms.dual_sum));
  if (penalty.intercept.is_free() && dual_magnitude > 0.0) {
    // The larger of the positive and negative sums is at least dual_magnitude / 2.
    terms.imbalance =
        std::min(2.0 * (std::abs(terms.dual_sum) + terms.dual_sum_error) / dual_magnitude, 1.0);
  }
  terms.distance_error =
      ((sum_error + terms.imbalance) * penalty.compute_dual_norm(product.magnitudes)) +
      (bound_sum_error(4.0) * terms.weight_norm);
  if (!penalty.has_l1_term()) return terms;
  for (Index column = 0; column < problem_.column_count; ++column) {
    const double scale = penalty.get_column_scale(column);
    const double error = (sum_error + terms.imbalance) * product.magnitudes[column];
    const ColumnPair pair = add_scaling_error(
        {scale * model[column], product.heads[column] / scale, error / scale}, problem_);
    if (pair.weight != 0.0 || !(std::abs(pair.product) + pair.error < penalty.l1_ratio)) {
      terms.columns.push_back(pair);
    }
  }
  select_dual_scale(terms, model[problem_.column_count]);
  return terms;
}

DualityGap::Candidate DualityGap::optimize_intercept(DataTerm& term, double intercept,
                                                     const DualScaling& scaling,
                                                     const Executor& executor) const {
  Candidate candidate{.query = {.dual_scaling = scaling, .bounds_rounding_error = true},
                      .intercept = intercept,
                      .rows = {}};
  if (problem_.penalty.intercept.is_free()) {
    const auto differentiate = [&](std::span<const double> shifts) {
      return term.differentiate_intercept(shifts, executor);
    };
    candidate.intercept += find_intercept_shift(
        {differentiate, get_loss_info(problem_.loss).is_smooth, problem_.get_score_scale(),
         problem_.data.row_count, term.get_batch_size()});
    candidate.query.offset = candidate.intercept - intercept;
  }
  candidate.rows = term.sum_gap_terms(candidate.query, executor);
  return candidate;
}

double DualityGap::find_margin_scale(double min_margin) const {
  const LossInfo& loss = get_loss_info(problem_.loss);
  if (loss.target_kind != TargetKind::kBinary || !loss.has_sparse_duals) return 1.0;
  // A row exactly on the margin would add its cost times its score's rounding error to the gap.
  const double margin = 1.0 + std::clamp(0.01 * tol_, 64.0 * kUnitRoundoff, 1e-6);
  return min_margin > 0.5 && min_margin < margin ? margin / min_margin : 1.0;
}

Certificate DualityGap::try_rescaling(DataTerm& term, const Candidate& candidate,
                                      const PenaltyTerms& terms, const Executor& executor) const {
  const Certificate original = combine_terms(candidate, terms);
  const double scale = find_margin_scale(candidate.rows.min_margin);
  if (scale == 1.0) return original;
  Candidate rescaled = candidate;
  rescaled.query.scale = scale;
  rescaled.query.offset *= scale;
  rescaled.intercept *= scale;
  rescaled.rows = term.sum_gap_terms(rescaled.query, executor);
  const Certificate alternative = combine_terms(rescaled, terms);
  const bool is_better = alternative.relative_gap == original.relative_gap
                             ? alternative.objective < original.objective
                             : alternative.relative_gap < original.relative_gap;
  return is_better ? alternative : original;
}

Certificate DualityGap::try_constant_model(DataTerm& term, const Certificate& certificate,
                                           const DualScaling& scaling, const PenaltyTerms& terms,
                                           const Executor& executor) const {
  const ConstantModel& constant = problem_.constant;
  const double tolerance = bound_sum_error(problem_.data.row_count) * constant.objective;
  if (constant.objective > certificate.objective + tolerance ||
      square(terms.weight_norm) > 0.01 * noise_improvement_) {
    return certificate;
  }
  const GapQuery query{.scale = 0.0,
                       .offset = constant.intercept,
                       .dual_scaling = scaling,
                       .bounds_rounding_error = true};
  Certificate alternative =
      combine_terms({query, constant.intercept, term.sum_gap_terms(query, executor)}, terms);
  alternative.meets_target = certificate.meets_target;
  return alternative.relative_gap <= tol_ ? alternative : certificate;
}

Certificate DualityGap::estimate(const GapSums& rows, const PrimalDualPair& pair) const {
  return combine_terms({{}, pair.intercept, rows}, compute_penalty_terms(pair, false));
}

Certificate DualityGap::estimate(DataTerm& term, const PrimalDualPair& pair,
                                 const Executor& executor) const {
  const PenaltyTerms terms = compute_penalty_terms(pair, false);
  const GapQuery query{.dual_scaling = get_scaling(pair.duals, terms)};
  return try_rescaling(term, {query, pair.intercept, term.sum_gap_terms(query, executor)}, terms,
                       executor);
}

Certificate DualityGap::certify(DataTerm& term, const PrimalDualPair& pair,
                                const Executor& executor) const {
  const PenaltyTerms terms = compute_penalty_terms(pair, true);
  const DualScaling scaling = get_scaling(pair.duals, terms);
  const Candidate candidate = optimize_intercept(term, pair.intercept, scaling, executor);
  return try_constant_model(term, try_rescaling(term, candidate, terms, executor), scaling, terms,
                            executor);
}

Certificate DualityGap::certify_sums(const Vector& model, const GapSums& rows,
                                     const CompensatedVector& product) const {
  return combine_terms({{}, model[problem_.column_count], rows},
                       compute_compensated_terms(model, product));
}

Certificate DualityGap::certify_compensated(DataTerm& term, Vector model,
                                            const HessianSolver& solve, double& passes,
                                            const Executor& executor) const {
  const Index last = problem_.column_count;
  const auto evaluate_model = [&] {
    term.set_model(model, Precision::kCompensated, executor);
    passes += kCompensatedPasses;
    return optimize_intercept(term, model[last], {}, executor);
  };
  Candidate candidate = evaluate_model();
  double scale = find_margin_scale(candidate.rows.min_margin);
  const double penalty_value =
      problem_.penalty.compute_value(problem_.penalty.compute_norm(as_span(model)), model[last]);
  const double max_loss = candidate.rows.loss + candidate.rows.rounding_error;
  if (scale > 1.0 && (square(scale) - 1.0) * penalty_value < max_loss) {
    // Rounding the products changes the scores by more than their error bound, so recompute them.
    model[last] = candidate.intercept;
    model *= scale;
    candidate = evaluate_model();
  } else {
    scale = 1.0;
  }

  Vector newton_point = model;
  double previous_error = std::numeric_limits<double>::infinity();
  for (int refinement = 0;; ++refinement) {
    const CompensatedVector product = term.multiply_duals_compensated(executor);
    passes += kCompensatedPasses;
    const PenaltyTerms terms = compute_compensated_terms(model, product);
    if (problem_.penalty.has_l1_term()) {
      candidate.query.dual_scaling = {terms.dual_scale, terms.dual_scale};
      candidate.rows = term.sum_gap_terms(candidate.query, executor);
    }
    Certificate certificate = combine_terms(candidate, terms);
    certificate.weight_scale = scale;
    const double error = terms.distance + terms.distance_error;
    if (!solve || is_sufficient(certificate) || refinement == kMaxRefinements ||
        (refinement > 1 && !(error < 0.5 * previous_error))) {
      return try_constant_model(term, certificate, candidate.query.dual_scaling, terms, executor);
    }
    previous_error = error;
    const Vector step = -solve(compute_dual_residual(problem_.penalty, newton_point, product));
    if (!step.allFinite()) return certificate;
    newton_point += step;
    term.correct_duals(step, executor);
    passes += 1.0;
    candidate.rows = term.sum_gap_terms(candidate.query, executor);
  }
}

}  // namespace swiftmargin

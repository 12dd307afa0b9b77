#include "losses/multinomial.hpp"

#include <algorithm>
#include <cmath>

namespace swiftmargin {
namespace {

constexpr double kMinProbability = 1e-140;

/// A floor on log probabilities, so that products of probabilities are not denormal.
constexpr double kMinLogProbability = -300.0;

}  // namespace

[[gnu::flatten]] double Multinomial::apply_softmax(Output scores, Index y) {
  const double max_score = scores.maxCoeff();
  const double margin_to_max = max_score - scores[y];
  scores = (scores - max_score).max(kMinLogProbability).exp();
  const double other_sum = sum_other_entries(scores, y);
  const double sum = other_sum + scores[y];
  scores *= 1.0 / sum;
  return margin_to_max == 0.0 ? std::log1p(other_sum) : margin_to_max + std::log(sum);
}

double Multinomial::bound_slope(Input /*scores*/, Index /*y*/, double loss, double error) const {
  return std::fmin(1.0, (loss + 1e-300) * std::exp(2.0 * error));  // 1 - p_y is at most the loss.
}

[[gnu::flatten]] Multinomial::Gap Multinomial::compute_fenchel_young_gap(Input scores, Index y,
                                                                         double loss,
                                                                         Input q) const {
  const double other_sum = std::min(sum_other_entries(q, y), 1.0);
  const double log_complement = std::log1p(-std::min(other_sum, 1.0 - 1e-16));
  const auto entropy_terms = q * q.max(1e-300).log();
  const double conjugate = entropy_terms.head(y).sum() +
                           entropy_terms.tail(q.size() - y - 1).sum() +
                           ((1.0 - other_sum) * log_complement);
  const auto score_terms = q * (scores[y] - scores);
  return {.value = loss + conjugate + score_terms.sum(),
          .magnitude =
              loss - conjugate + score_terms.abs().sum() + (other_sum * (1.0 - log_complement))};
}

[[gnu::flatten]] Multinomial::DualStep Multinomial::take_dual_step(Output scores, Index y, Output q,
                                                                   double curvature,
                                                                   Output workspace) const {
  const double loss = apply_softmax(scores, y);
  Output& p = scores;
  // For the change c = p - q, the slope at step size a is
  //     c . log(p / (q + a c)) - a curvature ||c||^2.
  // It is infinite at 0 if q has a zero, so Newton's method runs on log a.
  const double gap = (q * (q.max(kMinProbability) / p).log()).sum();
  Output& change = workspace;
  change = p - q;
  change[y] = -sum_other_entries(change, y);
  const double penalty_curvature = curvature * change.square().sum();
  const double entropy_curvature = 2.0 * (change.square() / (p + q)).sum();
  double step_size =
      entropy_curvature > 0.0 ? entropy_curvature / (entropy_curvature + penalty_curvature) : 0.0;
  for (int iteration = 0; iteration < 20 && step_size > 0.0; ++iteration) {
    const auto trial = (q + (step_size * change)).max(kMinProbability);
    const double slope = (change * (p / trial).log()).sum() - (step_size * penalty_curvature);
    const double relative_step =
        slope / (step_size * ((change.square() / trial).sum() + penalty_curvature));
    // Of the Newton steps on a and on log a, this takes the shorter.
    const double factor = relative_step > 0.0 ? 1.0 + relative_step : std::exp(relative_step);
    if (!std::isfinite(factor)) break;
    step_size = std::min(step_size * factor, 1.0);
    if (std::abs(relative_step) < 0.3 || step_size == 1.0) break;
  }
  // The change of t is taken from the rounded q, so that the weights stay consistent with it.
  change = (q + (step_size * change)).max(0.0);
  p = q - change;
  p[y] = -sum_other_entries(p, y);
  q = change;
  return {loss, gap, 0.0};
}

Eigen::ArrayXd Multinomial::fit_constant_scores(Input class_costs, double penalty) const {
  if (penalty > 0.0) return Eigen::ArrayXd::Zero(class_costs.size());
  const Eigen::ArrayXd scores = class_costs.log();
  return scores - scores.mean();
}

}  // namespace swiftmargin

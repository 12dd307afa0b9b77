#include "losses/crammer_singer.hpp"

#include <algorithm>
#include <limits>

#include "losses/scalar_loss.hpp"

namespace swiftmargin {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void convert_to_violations(VectorLoss::Output scores, Index y) {
  const double reference = scores[y];
  scores = (scores - reference) + 1.0;
  scores[y] = 0.0;
}

/// At a vertex, its violation minus the largest other one. Elsewhere, the least violation on the
/// support of q minus the largest of all.
double compute_slack(VectorLoss::Input violations, VectorLoss::Input q, double loss) {
  double min_inside = kInfinity;
  double max_outside = -kInfinity;
  Index support_size = 0;
  for (Index label = 0; label < q.size(); ++label) {
    if (q[label] > 0.0) {
      min_inside = std::min(min_inside, violations[label]);
      ++support_size;
    } else {
      max_outside = std::max(max_outside, violations[label]);
    }
  }
  return min_inside - (support_size == 1 ? max_outside : loss);
}

/// The threshold at which max(values - threshold, 0) sums to 0, with a floor of -1 for entry y.
/// Newton's method from below ends at the exact root, as in Michelot (1986).
double find_threshold(VectorLoss::Input values, Index y) {
  double threshold = std::max(values[y], values.maxCoeff() - 1.0);
  for (Index iteration = 0; iteration <= values.size(); ++iteration) {
    const bool is_label_free = values[y] - threshold > -1.0;
    double sum = is_label_free ? values[y] : -1.0;
    double count = is_label_free ? 1.0 : 0.0;
    for (Index label = 0; label < values.size(); ++label) {
      if (label == y || !(values[label] > threshold)) continue;
      sum += values[label];
      count += 1.0;
    }
    if (!(count > 0.0 && sum / count > threshold)) break;
    threshold = sum / count;
  }
  return threshold;
}

}  // namespace

double CrammerSinger::differentiate(Output scores, Index y) const {
  convert_to_violations(scores, y);
  Index worst = 0;
  const double loss = scores.maxCoeff<Eigen::PropagateNaN>(&worst);
  scores.setZero();
  scores[loss > 0.0 ? worst : y] = 1.0;
  return loss;
}

double CrammerSinger::bound_slope(Input scores, Index y, double /*loss*/, double error) const {
  const auto may_violate = (scores - scores[y]) + 1.0 >= -2.0 * error;
  return may_violate.count() > 1 ? 1.0 : 0.0;  // Entry y always counts.
}

VectorLoss::Gap CrammerSinger::compute_fenchel_young_gap(Input scores, Index y, double loss,
                                                         Input q) const {
  Gap gap{loss, loss};
  for (Index label = 0; label < q.size(); ++label) {
    if (label == y) continue;
    const double term = q[label] * ((scores[label] - scores[y]) + 1.0);
    gap.value -= term;
    gap.magnitude += std::abs(term);
  }
  return gap;
}

[[gnu::flatten]] VectorLoss::DualStep CrammerSinger::take_dual_step(Output scores, Index y,
                                                                    Output q, double curvature,
                                                                    Output workspace) const {
  Output& violations = scores;
  convert_to_violations(violations, y);
  const double loss = violations.maxCoeff();
  const DualStep step{loss, loss - (q * violations).sum(), compute_slack(violations, q, loss)};
  if (step.slack > 0.0) {
    scores.setZero();
    return step;
  }
  // The projection works on q - e_y, which keeps small duals accurate. An entry that is 2 or
  // more below another projects to 0, so the floor only prevents overflow.
  Output& target = workspace;
  target = ((violations - loss) / std::max(curvature, kMinCoordinateCurvature)).max(-4.0);
  const double label_value = target[y] - sum_other_entries(q, y);
  target += q;
  target[y] = label_value;
  const double threshold = find_threshold(target, y);
  target = (target - threshold).max(0.0);
  // Rounding must not leave a positive entry where the other classes take all of the probability.
  const double remainder = 1.0 + (label_value - threshold);
  target[y] = remainder > 1e-15 ? remainder : 0.0;
  scores = q - target;
  scores[y] = -sum_other_entries(scores, y);
  q = target;
  return step;
}

Eigen::ArrayXd CrammerSinger::fit_constant_scores(Input class_costs, double penalty) const {
  // A score margin up to 1 for the largest class lowers its loss, and raises that of all others.
  Index largest = 0;
  const double excess = (2.0 * class_costs.maxCoeff(&largest)) - class_costs.sum();
  const double inverse_class_count = 1.0 / static_cast<double>(class_costs.size());
  const double margin =
      excess > 0.0 ? std::min(excess / (penalty * (1.0 - inverse_class_count)), 1.0) : 0.0;
  // At margin == 1 the score difference must be exact, since the loss multiplies its error by C.
  const double other_score =
      margin < 1.0 ? -margin * inverse_class_count : (1.0 - inverse_class_count) - 1.0;
  Eigen::ArrayXd scores = Eigen::ArrayXd::Constant(class_costs.size(), other_score);
  scores[largest] += margin;
  return scores;
}

}  // namespace swiftmargin

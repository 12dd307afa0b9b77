#pragma once

#include <algorithm>
#include <cmath>

#include "problem/multiclass/problem.hpp"

namespace swiftmargin::dual_ascent {

/// The accelerated proximal point method around dual epochs (Shalev-Shwartz and Zhang, 2014).
///
/// An epoch works on the problem with the added term strength ||W - Z||^2 / 2, whose dual is better
/// conditioned, and Z is extrapolated from the last two epochs. The weights are then
/// W = (V + strength Z) / (1 + strength), where V are those that the duals alone would give.
class ProximalMomentum {
 public:
  /// The factor on each change of V.
  [[nodiscard]] double get_weight_scale() const { return 1.0 / (1.0 + strength_); }

  /// Call after each epoch. `gap_ratio` is the new gap over the previous one, and
  /// `proximal_fraction` is the penalty term's fraction of the gap. Increases the strength if that
  /// fraction is small and convergence is slow, and decreases it if the fraction is large. Then
  /// updates Z and `weights`.
  void update(multiclass::MutableVectorView weights, double gap_ratio, double proximal_fraction) {
    double strength = strength_;
    if (gap_ratio > 0.5 && proximal_fraction < 0.1)
      strength = std::min((1.6 * (1.0 + strength)) - 1.0, kMaxStrength);
    if (proximal_fraction > 0.8) strength = std::max(((1.0 + strength) / 1.3) - 1.0, 0.01);
    if (strength == 0.0) return;
    if (center_.size() == 0) center_ = previous_ = weights;
    const double root = std::sqrt(1.0 + strength);
    const double momentum = (root - 1.0) / (root + 1.0);
    for (Index index = 0; index < weights.size(); ++index) {
      const double weight = weights[index];
      const double dual_weight = weight + (strength_ * (weight - center_[index]));
      center_[index] = weight + (momentum * (weight - previous_[index]));
      previous_[index] = weight;
      weights[index] = (dual_weight + (strength * center_[index])) / (1.0 + strength);
    }
    strength_ = strength;
  }

  /// The penalty's term of the gap, ||W - V||^2 / 2.
  [[nodiscard]] double compute_gap(const multiclass::Problem& problem,
                                   multiclass::VectorView model) const {
    double sum = 0.0;
    const Index count = problem.class_count();
    for (Index column = 0; column < problem.column_count() && strength_ > 0.0; ++column) {
      sum += problem.penalties[column] *
             (model.segment(column * count, count) - center_.segment(column * count, count))
                 .squaredNorm();
    }
    return 0.5 * strength_ * strength_ * sum;
  }

 private:
  /// Recovering V from W amplifies the rounding error of W by the strength.
  static constexpr double kMaxStrength = 1e3;

  double strength_ = 0.0;
  Vector center_;
  Vector previous_;
};

}  // namespace swiftmargin::dual_ascent

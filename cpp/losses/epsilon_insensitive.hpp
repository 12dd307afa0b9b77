#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = max(0, |y - s| - epsilon), with l*(-t) = epsilon |t| - y t for |t| <= 1.
struct EpsilonInsensitive {
  static constexpr LossInfo kInfo{.name = "epsilon_insensitive",
                                  .parameter_name = "epsilon",
                                  .is_smooth = false,
                                  .is_translation_invariant = true,
                                  .has_sparse_duals = true,
                                  .typical_curvature = 4.0};
  double epsilon = 0.0;

  static double get_smoothness() { return kNonSmooth; }

  template <class P>
  [[nodiscard]] P compute_value(const P& score, const P& y) const {
    return positive_part<P>(-compute_slack(score, y));
  }
  template <class P>
  [[nodiscard]] Derivatives<P> compute_derivatives(const P& score, const P& y) const {
    return {compute_sign(soft_threshold<P>(score - y, epsilon)), P::Zero()};
  }
  template <class P>
  [[nodiscard]] P compute_slack(const P& score, const P& y) const {
    return epsilon - (y - score).abs();
  }
  template <class P>
  static P project_dual(const P& dual, const P& /*y*/) {
    return dual.max(-1.0).min(1.0);
  }
  template <class P>
  [[nodiscard]] P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) const {
    return compute_value(score, y) + (epsilon * dual.abs() - dual * (y - score));
  }
  template <class P>
  [[nodiscard]] P compute_conjugate_curvature(const P& dual, const P& /*y*/) const {
    const P distance_to_bound = 1.0 - dual.abs();
    return compute_barrier<P>(epsilon > 0.0 ? P(distance_to_bound.min(dual.abs()))
                                            : distance_to_bound);
  }
  template <class P>
  [[nodiscard]] P compute_dual_step(const P& score, const P& y, const P& dual,
                                    const P& curvature) const {
    const P positive_curvature = curvature.max(kMinCoordinateCurvature);
    return project_dual<P>(
        soft_threshold<P>(positive_curvature * dual + (y - score), epsilon) / positive_curvature,
        y);
  }
};

}  // namespace swiftmargin

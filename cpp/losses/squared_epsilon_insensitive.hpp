#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = max(0, |y - s| - epsilon)^2, with l*(-t) = t^2 / 4 - y t + epsilon |t|.
struct SquaredEpsilonInsensitive {
  static constexpr LossInfo kInfo{.name = "squared_epsilon_insensitive",
                                  .parameter_name = "epsilon",
                                  .is_translation_invariant = true,
                                  .has_sparse_duals = true,
                                  .paper_scale = 0.5};
  double epsilon = 0.0;

  static double get_smoothness() { return 2.0; }

  template <class P>
  [[nodiscard]] P compute_value(const P& score, const P& y) const {
    return soft_threshold<P>(y - score, epsilon).square();
  }
  template <class P>
  [[nodiscard]] Derivatives<P> compute_derivatives(const P& score, const P& y) const {
    const P excess = soft_threshold<P>(y - score, epsilon);
    return {-2.0 * excess,
            epsilon > 0.0 ? P(2.0 * is_positive<P>(excess.abs())) : P::Constant(2.0)};
  }
  template <class P>
  [[nodiscard]] P compute_slack(const P& score, const P& y) const {
    return epsilon - (y - score).abs();
  }
  template <class P>
  static P project_dual(const P& dual, const P& /*y*/) {
    return dual;
  }
  template <class P>
  [[nodiscard]] P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) const {
    const P residual = y - score;
    const P clipped = residual.max(-epsilon).min(epsilon);
    return (residual - clipped - 0.5 * dual).square() + (epsilon * dual.abs() - dual * clipped);
  }
  template <class P>
  [[nodiscard]] P compute_conjugate_curvature(const P& dual, const P& /*y*/) const {
    return epsilon > 0.0 ? P(0.5 + compute_barrier<P>(dual.abs())) : P::Constant(0.5);
  }
  template <class P>
  [[nodiscard]] P compute_dual_step(const P& score, const P& y, const P& dual,
                                    const P& curvature) const {
    return soft_threshold<P>(curvature * dual + (y - score), epsilon) / (curvature + 0.5);
  }
};

}  // namespace swiftmargin

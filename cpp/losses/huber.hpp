#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = e^2 for |e| <= delta, else 2 delta |e| - delta^2, where e = y - s.
/// l*(-t) = t^2 / 4 - y t for |t| <= 2 delta.
struct Huber {
  static constexpr LossInfo kInfo{.name = "huber",
                                  .parameter_name = "delta",
                                  .is_translation_invariant = true,
                                  .has_sparse_duals = true};
  double delta = 1.0;

  static double get_smoothness() { return 2.0; }

  template <class P>
  [[nodiscard]] P compute_value(const P& score, const P& y) const {
    const P clipped = clip<P>(y - score);
    return clipped * (2.0 * (y - score) - clipped);
  }
  template <class P>
  [[nodiscard]] Derivatives<P> compute_derivatives(const P& score, const P& y) const {
    return {-2.0 * clip<P>(y - score), 2.0 * is_positive<P>(delta - (y - score).abs())};
  }
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    return -(y - score).abs();
  }
  template <class P>
  [[nodiscard]] P project_dual(const P& dual, const P& /*y*/) const {
    return dual.max(-2.0 * delta).min(2.0 * delta);
  }
  template <class P>
  [[nodiscard]] P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) const {
    const P clipped = clip<P>(y - score);
    const P difference = clipped - 0.5 * dual;
    return difference * (difference + 2.0 * ((y - score) - clipped));
  }
  template <class P>
  [[nodiscard]] P compute_conjugate_curvature(const P& dual, const P& /*y*/) const {
    return 0.5 + compute_barrier<P>(2.0 * delta - dual.abs());
  }
  template <class P>
  [[nodiscard]] P compute_dual_step(const P& score, const P& y, const P& dual,
                                    const P& curvature) const {
    return project_dual<P>((curvature * dual + (y - score)) / (curvature + 0.5), y);
  }

 private:
  template <class P>
  [[nodiscard]] P clip(const P& residual) const {
    return residual.max(-delta).min(delta);
  }
};

}  // namespace swiftmargin

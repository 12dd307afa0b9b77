#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// The pinball loss l(s, y) = max(q e, (q - 1) e), where e = y - s and q is the quantile.
/// l*(-t) = -y t for q - 1 <= t <= q.
struct Quantile {
  static constexpr LossInfo kInfo{.name = "quantile",
                                  .parameter_name = "quantile",
                                  .is_smooth = false,
                                  .is_translation_invariant = true,
                                  .has_sparse_duals = true,
                                  .typical_curvature = 4.0};
  double quantile = 0.5;

  static double get_smoothness() { return kNonSmooth; }

  template <class P>
  [[nodiscard]] P compute_value(const P& score, const P& y) const {
    return compute_fenchel_young_gap(score, y, P(P::Zero()));
  }
  template <class P>
  [[nodiscard]] Derivatives<P> compute_derivatives(const P& score, const P& y) const {
    return {(1.0 - quantile) * is_positive<P>(score - y) - quantile * is_positive<P>(y - score),
            P::Zero()};
  }
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    return -(y - score).abs();
  }
  template <class P>
  [[nodiscard]] P project_dual(const P& dual, const P& /*y*/) const {
    return dual.max(quantile - 1.0).min(quantile);
  }
  template <class P>
  [[nodiscard]] P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) const {
    return (quantile - dual) * positive_part<P>(y - score) +
           (dual - (quantile - 1.0)) * positive_part<P>(score - y);
  }
  template <class P>
  [[nodiscard]] P compute_conjugate_curvature(const P& dual, const P& /*y*/) const {
    return compute_barrier<P>((quantile - dual).min(dual - (quantile - 1.0)));
  }
  template <class P>
  [[nodiscard]] P compute_dual_step(const P& score, const P& y, const P& dual,
                                    const P& curvature) const {
    return project_dual<P>(dual + (y - score) / curvature.max(kMinCoordinateCurvature), y);
  }
};

}  // namespace swiftmargin

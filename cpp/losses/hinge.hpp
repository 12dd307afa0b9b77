#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = max(0, 1 - y s), with l*(-t) = -y t for 0 <= y t <= 1.
struct Hinge {
  static constexpr LossInfo kInfo{.name = "hinge",
                                  .target_kind = TargetKind::kBinary,
                                  .is_smooth = false,
                                  .has_sparse_duals = true,
                                  .typical_curvature = 4.0};

  static double get_smoothness() { return kNonSmooth; }

  template <class P>
  static P compute_value(const P& score, const P& y) {
    return positive_part<P>(1.0 - y * score);
  }
  template <class P>
  static Derivatives<P> compute_derivatives(const P& score, const P& y) {
    return {-y * is_positive<P>(1.0 - y * score), P::Zero()};
  }
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    return y * score - 1.0;
  }
  template <class P>
  static P project_dual(const P& dual, const P& y) {
    return y * (y * dual).max(0.0).min(1.0);
  }
  template <class P>
  static P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) {
    return compute_value(score, y) - dual * (y - score);
  }
  template <class P>
  static P compute_conjugate_curvature(const P& dual, const P& y) {
    return compute_barrier<P>((y * dual).min(1.0 - y * dual));
  }
  template <class P>
  static P compute_dual_step(const P& score, const P& y, const P& dual, const P& curvature) {
    return project_dual<P>(dual + (y - score) / curvature.max(kMinCoordinateCurvature), y);
  }
};

}  // namespace swiftmargin

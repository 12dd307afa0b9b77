#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = max(0, 1 - y s)^2, with l*(-t) = t^2 / 4 - y t for y t >= 0.
struct SquaredHinge {
  static constexpr LossInfo kInfo{.name = "squared_hinge",
                                  .target_kind = TargetKind::kBinary,
                                  .has_sparse_duals = true,
                                  .paper_scale = 0.5};

  static double get_smoothness() { return 2.0; }

  template <class P>
  static P compute_value(const P& score, const P& y) {
    return positive_part<P>(1.0 - y * score).square();
  }
  template <class P>
  static Derivatives<P> compute_derivatives(const P& score, const P& y) {
    const P margin_violation = positive_part<P>(1.0 - y * score);
    return {-2.0 * y * margin_violation, 2.0 * is_positive(margin_violation)};
  }
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    return y * score - 1.0;
  }
  template <class P>
  static P project_dual(const P& dual, const P& y) {
    return y * positive_part<P>(y * dual);
  }
  template <class P>
  static P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) {
    const P slack = compute_slack(score, y);
    const P magnitude = y * dual;
    return (positive_part<P>(-slack) - 0.5 * magnitude).square() + magnitude * positive_part(slack);
  }
  template <class P>
  static P compute_conjugate_curvature(const P& dual, const P& y) {
    return 0.5 + compute_barrier<P>(y * dual);
  }
  template <class P>
  static P compute_dual_step(const P& score, const P& y, const P& dual, const P& curvature) {
    return project_dual<P>((curvature * dual + (y - score)) / (curvature + 0.5), y);
  }
};

}  // namespace swiftmargin

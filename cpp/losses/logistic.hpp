#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = log(1 + exp(-y s)), with l*(-t) = p log p + (1 - p) log(1 - p) for p = y t in [0, 1].
struct Logistic {
  static constexpr LossInfo kInfo{.name = "logistic",
                                  .target_kind = TargetKind::kBinary,
                                  .link = Link::kLogit,
                                  .typical_curvature = 0.15,
                                  .evaluation_work = 2.0};

  static double get_smoothness() { return 0.25; }

  template <class P>
  static P compute_value(const P& score, const P& y) {
    return positive_part<P>(-y * score) + log1p<P>((-score.abs()).exp());
  }
  template <class P>
  static Derivatives<P> compute_derivatives(const P& score, const P& y) {
    const P odds = (y * score).min(typename P::Scalar{700}).exp();
    const P probability = 1.0 / (1.0 + odds);
    return {-y * probability, probability * (odds * probability)};
  }
  /// exp(-750) is 0 in float64.
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    return y * score - 750.0;
  }
  template <class P>
  static P project_dual(const P& dual, const P& y) {
    return y * (y * dual).max(0.0).min(1.0);
  }
  template <class P>
  static P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) {
    const P p = y * dual;
    const P conjugate = p * p.max(1e-300).log() + (1.0 - p) * log1p<P>(-p.min(1.0 - 1e-16));
    return compute_value(score, y) + conjugate + dual * score;
  }
  template <class P>
  static P compute_conjugate_curvature(const P& dual, const P& y) {
    return (y * dual * (1.0 - y * dual)).abs().inverse();
  }
  /// Solves z + offset + q sigmoid(z) = 0 for the logit z of the new dual, until z changes by at
  /// most `tolerance`. The equation is reflected so that the root is negative. Its left side is
  /// convex there, so Newton's method converges monotonically after one step.
  template <class P>
  static P compute_dual_step(const P& score, const P& y, const P& dual, const P& curvature,
                             double tolerance = 1e-4) {
    P offset = y * (score - curvature * dual);
    const P is_reflected = is_positive<P>(-offset - 0.5 * curvature);
    offset -= is_reflected * (2.0 * offset + curvature);
    // The root if the dual is already optimal.
    P logit = (2.0 * is_reflected - 1.0) * y * score;
    P p;
    for (int iteration = 0; iteration < 200; ++iteration) {
      logit = logit.min(0.0);
      const P odds = logit.exp();
      p = odds / (1.0 + odds);
      const P variance = p * (1.0 - p);
      const P step = (logit + offset + curvature * p) / (1.0 + curvature * variance);
      logit -= step;
      p -= variance * step;
      if (!(step.abs().maxCoeff() > tolerance)) break;
    }
    return y * (is_reflected + (1.0 - 2.0 * is_reflected) * p);
  }

 private:
  /// log(1 + x), accurate for tiny x, from the logarithm that Eigen vectorizes.
  template <class P>
  static P log1p(const P& x) {
    const P rounded = 1.0 + x;
    return rounded.log() + (x - (rounded - 1.0)) / rounded;
  }
};

}  // namespace swiftmargin

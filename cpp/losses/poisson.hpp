#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// l(s, y) = exp(s) - y s + y log y - y for y >= 0, which is half the deviance.
/// l*(-t) = m log m - m - y log y + y for the rate m = y - t >= 0.
struct Poisson {
  static constexpr LossInfo kInfo{
      .name = "poisson", .link = Link::kLog, .typical_curvature = 1.0, .evaluation_work = 2.0};

  static double get_smoothness() { return std::numeric_limits<double>::infinity(); }

  template <class P>
  static P compute_value(const P& score, const P& y) {
    // Near its minimum the formula cancels, so use the series of y (exp(r) - 1 - r) there.
    const P log_ratio = score - y.max(kMinRate).log();
    const P uses_series = is_positive<P>(kSeriesRadius - log_ratio.abs());
    const P r = uses_series * log_ratio;
    P series = P::Ones();
    for (int order = 12; order > 2; --order) series = 1.0 + (1.0 / order) * r * series;
    return 0.5 * y * r * r * series +
           (1.0 - uses_series) * (compute_rate(score) - y * (1.0 + log_ratio));
  }
  template <class P>
  static Derivatives<P> compute_derivatives(const P& score, const P& y) {
    const P rate = compute_rate(score);
    return {rate - y, rate};
  }
  /// For y = 0 the loss is exactly 0 below a score of -750, where exp underflows.
  template <class P>
  static P compute_slack(const P& score, const P& y) {
    const P is_y_positive = is_positive(y);
    return -is_y_positive * (score - y.max(kMinRate).log()).abs() -
           (1.0 - is_y_positive) * (750.0 + score);
  }
  template <class P>
  static P project_dual(const P& dual, const P& y) {
    return dual.min(y);
  }
  template <class P>
  static P compute_fenchel_young_gap(const P& score, const P& y, const P& dual) {
    return compute_value(score, P(positive_part<P>(y - dual)));
  }
  template <class P>
  static P compute_conjugate_curvature(const P& dual, const P& y) {
    return (y - dual).abs().inverse();
  }
  /// Solves z + q exp(z) = offset for the logarithm z of the new rate. The left side is convex, so
  /// Newton's method converges monotonically from an upper bound.
  template <class P>
  static P compute_dual_step(const P& score, const P& y, const P& dual, const P& curvature) {
    const P offset = score + curvature * (y - dual);
    const P log_curvature = curvature.max(kMinRate).log();
    P log_rate = offset.min((offset + log_curvature).max(1.0).log() - log_curvature);
    P rate;
    for (int iteration = 0;; ++iteration) {
      rate = compute_rate(log_rate);
      const P step = (log_rate - offset + curvature * rate) / (1.0 + curvature * rate);
      if (!(step.abs().maxCoeff() > 1e-7) || iteration == kMaxIterations) break;
      log_rate -= step;
    }
    // The last step is taken on the dual, which may be far below the rounding error of y - rate.
    return project_dual<P>(
        ((y - rate) + rate * (curvature * dual + (log_rate - score))) / (1.0 + curvature * rate),
        y);
  }

 private:
  static constexpr int kMaxIterations = 50;
  static constexpr double kMinRate = 1e-300;
  static constexpr double kSeriesRadius = 0.2;

  /// No target comes near exp(200), and at that rate squared gradients are still finite.
  static constexpr double kMaxScore = 200.0;

  template <class P>
  static P compute_rate(const P& score) {
    return score.min(kMaxScore).exp();
  }
};

}  // namespace swiftmargin

#pragma once

#include "solvers/momentum/schedule.hpp"

namespace swiftmargin {

/// The scalars of the three-sequence update in its lazy form, where a step touches only the
/// nonzero coordinates of the gradient. The caller stores two vectors, p and u. With a scale s:
///
///     v = p - kappa s u     w = p + (1 - kappa) s u     zeta = p + (1 - alpha - kappa) s u
///
/// Initialize p = w and u = 0. Both SGD and accelerated dual coordinate ascent use this update.
struct ThreeSequence {
  /// One step: compute the gradient g at zeta = p + zeta_factor u; multiply u by `rescale_factor`
  /// unless it is 1; then p += p_factor eta g and u += u_factor eta g.
  struct Step {
    double zeta_factor;
    double center_factor;  ///< beta v + (1 - beta) zeta = p + center_factor u, before rescaling.
    double gamma;
    double rescale_factor;
    double p_factor;
    double u_factor;
  };

  Schedule schedule;
  double scale = 1.0;

  /// w = p + get_w_factor() u, between steps.
  [[nodiscard]] double get_w_factor() const { return (1.0 - schedule.kappa()) * scale; }

  Step advance() {
    const auto [alpha, beta, gamma] = schedule.advance();
    const double kappa = schedule.kappa();
    Step step{};
    step.zeta_factor = (1.0 - alpha - kappa) * scale;
    step.center_factor = ((1.0 - beta) * step.zeta_factor) - (beta * kappa * scale);
    step.gamma = gamma;
    step.rescale_factor = 1.0;
    scale *= beta * (1.0 - alpha);
    if (scale < kMinScale) {
      step.rescale_factor = scale;
      scale = 1.0;
    }
    step.p_factor = (kappa * (gamma - 1.0)) - gamma;
    step.u_factor = (gamma - 1.0) / scale;
    return step;
  }

  /// u grows as 1 / s. Rescaling at this value keeps it 200 orders of magnitude below overflow.
  static constexpr double kMinScale = 1e-100;
};

}  // namespace swiftmargin

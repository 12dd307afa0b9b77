#pragma once

#include <cmath>

namespace swiftmargin {

/// The coefficients of one step of the paper's equations 3 to 5, with one gradient g:
///
///     zeta = alpha v + (1 - alpha) w
///     w   <- zeta - eta g(zeta)
///     v   <- beta v + (1 - beta) zeta - gamma eta g(zeta)
struct Momentum {
  double alpha;
  double beta;
  double gamma;
};

/// The sequence of coefficients for a strong growth constant rho. Plain data, so it can be stored.
struct Schedule {
  double rho = 1.0;
  double rate = 0.0;  ///< Theorem 1's q = sqrt(mu eta / rho), or 0 under Theorem 2.
  double t = 0.0;     ///< Theorem 2's t of the previous step.

  /// Theorem 1. Requires 0 < mu * step <= rho.
  static Schedule create_strongly_convex(double rho, double mu, double step) {
    return {.rho = rho, .rate = std::sqrt(mu * step / rho)};
  }

  /// Theorem 2.
  static Schedule create_convex(double rho) { return {.rho = rho}; }

  Momentum advance() {
    if (rate > 0.0)
      return {.alpha = rate / (1.0 + rate), .beta = 1.0 - rate, .gamma = 1.0 / (rho * rate)};
    t = 0.5 + std::sqrt(0.25 + (t * t));
    return {.alpha = 1.0 / t, .beta = 1.0, .gamma = t / rho};
  }

  /// The kappa for which ThreeSequence's p moves only along the gradient.
  [[nodiscard]] double kappa() const { return rate > 0.0 ? 0.5 : 0.0; }
};

}  // namespace swiftmargin

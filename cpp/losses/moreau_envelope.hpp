#pragma once

#include "losses/scalar_loss.hpp"

namespace swiftmargin {

/// The derivatives of the Moreau envelope min over p of l(p, y) + (p - s)^2 / (2 smoothing).
/// Its conjugate is l*(-t) + smoothing t^2 / 2, so its derivative is minus a dual step from 0.
template <ScalarLoss Function, class P>
[[nodiscard]] Derivatives<P> compute_envelope_derivatives(const Function& loss, const P& score,
                                                          const P& y, const P& smoothing) {
  const P dual = loss.compute_dual_step(score, y, P(P::Zero()), smoothing);
  return {-dual, (smoothing + loss.compute_conjugate_curvature(dual, y)).inverse()};
}

}  // namespace swiftmargin

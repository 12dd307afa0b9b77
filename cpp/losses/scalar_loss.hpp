#pragma once

#include <concepts>
#include <limits>

#include "base/pack.hpp"
#include "losses/loss.hpp"

namespace swiftmargin {

template <class P>
struct Derivatives {
  P first;
  P second;
};

/// A convex loss l(s, y) >= 0 of a score s and a target y, with infimum 0, in LIBLINEAR's scale.
/// Its functions are templates over a Pack and work lane by lane. l* is the conjugate in s, and
/// the dual variable t equals -l'(s) at the optimum.
template <class L, class P = Pack<1>>
concept ScalarLoss = requires(const L loss, const P s, const P y, const P t, const P q) {
  { L::kInfo } -> std::convertible_to<LossInfo>;

  /// The supremum of l''; infinite if it has none, as for a non-smooth loss.
  { loss.get_smoothness() } -> std::same_as<double>;

  { loss.compute_value(s, y) } -> std::same_as<P>;

  /// l' and l'' in s. At a kink, any subgradient and 0.
  { loss.compute_derivatives(s, y) } -> std::same_as<Derivatives<P>>;

  /// The signed distance from s to the boundary of the region where l = 0; positive inside.
  { loss.compute_slack(s, y) } -> std::same_as<P>;

  /// The nearest t at which l*(-t) is finite.
  { loss.project_dual(t, y) } -> std::same_as<P>;

  /// l(s) + l*(-t) + t s >= 0, for a feasible t.
  { loss.compute_fenchel_young_gap(s, y, t) } -> std::same_as<P>;

  /// The second derivative of l*(-t); infinite at a bound or a kink.
  { loss.compute_conjugate_curvature(t, y) } -> std::same_as<P>;

  /// argmin over u of s u + q (u - t)^2 / 2 + l*(-u). Requires q + 1 / smoothness >= 0.
  { loss.compute_dual_step(s, y, t, q) } -> std::same_as<P>;
};

/// The dual step, to within about 15% of its length where the loss computes it by iteration.
/// Coordinate ascent then takes no more epochs than with exact steps.
template <class Function, class P>
[[nodiscard]] P estimate_dual_step(const Function& loss, const P& s, const P& y, const P& t,
                                   const P& q) {
  constexpr double kTolerance = 0.3;
  if constexpr (requires { loss.compute_dual_step(s, y, t, q, kTolerance); }) {
    return loss.compute_dual_step(s, y, t, q, kTolerance);
  } else {
    return loss.compute_dual_step(s, y, t, q);
  }
}

inline constexpr double kNonSmooth = std::numeric_limits<double>::infinity();

/// A floor on q for a piecewise linear loss. The dual of an empty row then moves to a bound.
inline constexpr double kMinCoordinateCurvature = 1e-200;

/// max(0, x). NaN propagates, so that divergence stays visible.
template <class P>
[[nodiscard]] P positive_part(const P& x) {
  return 0.5 * (x + x.abs());
}

/// 1 where x > 0, else 0. Eigen does not vectorize comparisons; compilers do.
template <class P>
[[nodiscard]] P is_positive(const P& x) {
  P result;
#pragma omp simd
  for (int lane = 0; lane < P::RowsAtCompileTime; ++lane) {
    result.data()[lane] = x.data()[lane] > 0.0 ? 1.0 : 0.0;
  }
  return result;
}

template <class P>
[[nodiscard]] P compute_sign(const P& x) {
  return is_positive(x) - is_positive<P>(-x);
}

/// 0 where x > 0, else infinity.
template <class P>
[[nodiscard]] P compute_barrier(const P& x) {
  return is_positive(x).inverse() - 1.0;
}

/// sign(x) max(0, |x| - threshold)
template <class P>
[[nodiscard]] P soft_threshold(const P& x, double threshold) {
  return x - x.max(-threshold).min(threshold);
}

}  // namespace swiftmargin

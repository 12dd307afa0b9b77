#pragma once

#include <vector>

#include "base/random.hpp"
#include "penalties/penalty.hpp"
#include "solvers/proximal_newton/hessian.hpp"

namespace swiftmargin::proximal_newton {

/// The distance from -gradient to the subdifferential of R_k at `weight`, divided by sqrt(h_k).
[[nodiscard]] double compute_violation(const Penalty& penalty, Index coordinate, double weight,
                                       double gradient);

/// Minimizes gradient . d + d' H d / 2 + R(w + d) over the step d.
///
/// Sweeps of coordinate descent in random order find the support, and Hessian::accelerate follows
/// each of them.
class Subproblem {
 public:
  /// `penalty` is indexed by coordinate, and its intercept is ignored.
  Subproblem(Hessian& hessian, const Penalty& penalty, const Vector& weights, Vector gradient);

  /// `minimize` stops when any of these is reached.
  struct Limits {
    double max_violation = 0.0;   ///< In a sweep.
    double relative_error = 0.0;  ///< The estimated error of d in the H norm.
    double max_work = 0.0;        ///< The limit on Hessian::work.
  };

  /// Returns whether it reached one of the two tolerances.
  bool minimize(const Limits& limits, Random& random, const Executor& executor);

  /// Exactly -w where the new weight is 0.
  [[nodiscard]] const Vector& get_step() const { return step_; }

 private:
  struct SweepResult {
    double max_violation = 0.0;
    double decrease = 0.0;  ///< A lower bound.
  };

  /// Visits `order_`, and shrinks it: removes each zero weight whose |gradient| is below its L1
  /// threshold by more than `margin`. The next subproblem reconsiders them.
  SweepResult sweep(double margin, const Executor& executor);

  /// The gradient of the quadratic terms, given (H d)_k.
  [[nodiscard]] double compute_gradient(Index coordinate, double product) const {
    return gradient_[coordinate] + product + (damping_[coordinate] * step_[coordinate]);
  }

  /// Returns the decrease.
  double accelerate(const Executor& executor);

  Hessian& hessian_;
  const Penalty& penalty_;
  const Vector& weights_;
  Vector gradient_;  ///< At d = 0.
  Vector damping_;
  Vector curvatures_;  ///< The diagonal of H, with the damping.
  Vector step_;
  std::vector<Index> order_;
  std::vector<Hessian::Visit> visits_;
};

}  // namespace swiftmargin::proximal_newton

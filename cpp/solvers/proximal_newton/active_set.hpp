#pragma once

#include <algorithm>
#include <cmath>

#include "solvers/proximal_newton/hessian.hpp"

namespace swiftmargin::proximal_newton {

/// For each weight, the step size along `direction` at which it reaches 0, or infinity.
[[nodiscard]] inline Eigen::ArrayXd compute_breakpoints(const Vector& weights,
                                                        const Vector& direction) {
  return (weights.array() * direction.array() < 0.0)
      .select(-weights.array() / direction.array(), HUGE_VAL);
}

struct ActiveSetResult {
  Vector change;
  double decrease = 0.0;
  Index step_count = 0;
};

/// Minimizes a quadratic without changing the sign of a weight. An entry of `weights` that is 0,
/// such as an intercept's, is unconstrained. Each Newton step stops at the first weight that
/// reaches 0, which is then removed from `factor`, the Cholesky factorization of the Hessian.
template <class Factor>
[[nodiscard]] ActiveSetResult minimize_by_active_set(Factor& factor, Vector gradient,
                                                     const Vector& weights, Index max_step_count,
                                                     const Executor& executor) {
  ActiveSetResult result{Vector::Zero(weights.size())};
  while (weights.size() > 0 && result.step_count < max_step_count) {
    executor.check_cancelled();
    const Vector direction = -factor.solve(gradient);
    if (!direction.allFinite()) break;
    const Vector constrained =
        (weights.array() == 0.0).select(0.0, (weights + result.change).array());
    Index index = 0;
    const double step_size =
        std::min(compute_breakpoints(constrained, direction).minCoeff(&index), 1.0);
    result.change += step_size * direction;
    result.decrease -= step_size * (1.0 - (0.5 * step_size)) * gradient.dot(direction);
    ++result.step_count;
    if (step_size == 1.0) break;
    result.change[index] = -weights[index];
    gradient *= 1.0 - step_size;
    gradient[index] = 0.0;
    factor.remove_coordinate(index);
  }
  return result;
}

}  // namespace swiftmargin::proximal_newton

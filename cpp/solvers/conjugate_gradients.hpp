#pragma once

#include <Eigen/Core>
#include <cmath>
#include <functional>
#include <utility>

namespace swiftmargin {

/// Sets its second argument to a symmetric positive definite matrix times its first.
using LinearOperator = std::function<void(const Eigen::VectorXd&, Eigen::VectorXd&)>;

/// Preconditioned conjugate gradients on A x = rhs, from x = 0. Stops once the residual, in the
/// preconditioner's norm, has decreased by the factor `tolerance`, or once `should_stop()` or, if
/// given, `is_sufficient(residual)`.
[[nodiscard]] inline Eigen::VectorXd solve_conjugate_gradients(
    const LinearOperator& multiply, const LinearOperator& precondition, const Eigen::VectorXd& rhs,
    double tolerance, const std::function<bool()>& should_stop,
    const std::function<bool(const Eigen::VectorXd&)>& is_sufficient = {}) {
  constexpr int kMaxIterations = 500;
  Eigen::VectorXd solution = Eigen::VectorXd::Zero(rhs.size());
  Eigen::VectorXd residual = rhs;
  Eigen::VectorXd direction;
  Eigen::VectorXd product;
  precondition(residual, direction);
  double squared_norm = residual.dot(direction);
  const double threshold = tolerance * tolerance * squared_norm;
  for (int iteration = 0; iteration < kMaxIterations && squared_norm > threshold; ++iteration) {
    multiply(direction, product);
    const double step_size = squared_norm / direction.dot(product);
    if (!(step_size > 0.0 && std::isfinite(step_size))) break;
    solution += step_size * direction;
    if (should_stop()) break;
    residual -= step_size * product;
    if (is_sufficient && is_sufficient(residual)) break;
    precondition(residual, product);
    const double previous = std::exchange(squared_norm, residual.dot(product));
    direction = product + ((squared_norm / previous) * direction);
  }
  return solution;
}

}  // namespace swiftmargin

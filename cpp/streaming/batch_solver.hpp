#pragma once

#include <limits>
#include <memory>

#include "solvers/solver.hpp"
#include "streaming/precision_matrix.hpp"

namespace swiftmargin::streaming {

/// Newton's method with conjugate gradients on the subproblem of a batch,
///
///     P(z) = (z - center)' H (z - center) / 2 + term(z).
///
/// At the duals theta_i = -c_i l'(s_i), each row's Fenchel-Young gap is zero, so the duality gap is
/// g' H^-1 g / 2 for the gradient g of P. It is computed in float64, with no bound on its rounding.
class BatchSolver final : public Solver {
 public:
  /// Starts at `center`, or at 0 if that would overflow. Borrows `term` and the factorized
  /// `precision`.
  BatchSolver(BatchTerm& term, const PrecisionMatrix& precision, Vector center, double tol,
              const Executor& executor);

  Progress advance(const Executor& executor) override;
  Progress evaluate(const Executor& executor) override;
  [[nodiscard]] StallRule get_stall_rule() const override { return {20.0, 1e-6}; }

  [[nodiscard]] Vector get_model() const { return center_ + displacement_; }

  /// The term's value at the center.
  [[nodiscard]] double get_initial_loss() const { return initial_loss_; }

 private:
  void update_gap(const Executor& executor);

  /// The absolute gap at which to stop, after the objective has decreased by `improvement`.
  [[nodiscard]] double compute_target(double improvement) const;

  [[nodiscard]] Vector compute_direction(const Executor& executor);
  [[nodiscard]] Vector compute_intercept_direction(const Executor& executor);
  [[nodiscard]] Vector multiply_hessian(const Vector& vector, const Executor& executor);

  BatchTerm& term_;
  const PrecisionMatrix& precision_;
  std::unique_ptr<PrecisionMatrix> preconditioner_;  ///< If null, `precision_` is used.
  bool is_preconditioner_stale_ = false;
  Vector center_;
  Vector displacement_;      ///< z - center
  Vector penalty_gradient_;  ///< H (z - center)
  Vector negative_gradient_;
  double tol_;
  double initial_loss_ = 0.0;
  double objective_ = 0.0;
  double gap_ = 0.0;
  double decrement_ = std::numeric_limits<double>::infinity();  ///< Of the last full step.
  bool needs_intercept_step_ = false;
  double passes_ = 0.0;
};

}  // namespace swiftmargin::streaming

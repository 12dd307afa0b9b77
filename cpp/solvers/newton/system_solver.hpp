#pragma once

#include <optional>

#include "solvers/newton/cholesky_solver.hpp"
#include "solvers/newton/preconditioner.hpp"

namespace swiftmargin::newton {

/// Solves the Newton systems of one fit. It starts with diagonally preconditioned conjugate
/// gradients, and switches to Cholesky or to a subsampled preconditioner when the cumulative cost
/// of conjugate gradients reaches that setup cost, or is certain to.
class NewtonSystemSolver {
 public:
  /// Approximates H^-1 rhs to one digit, or to several if `is_accurate`. For a quadratic loss it
  /// continues until the gap after the step would be below `target_gap`.
  Vector solve(const Hessian& hessian, const Vector& rhs, bool is_accurate, double target_gap,
               const Executor& executor);

 private:
  std::optional<CholeskySolver> cholesky_;
  std::optional<SubsampledPreconditioner> subsampled_;
  double iterative_work_ = 0.0;
  double iterative_work_at_sampling_ = 0.0;
};

}  // namespace swiftmargin::newton

#pragma once

#include "matrix/cholesky.hpp"
#include "problem/data_term.hpp"
#include "problem/problem.hpp"

namespace swiftmargin::ridge {

/// Whether the system has an unknown for each row, because that makes it smaller.
[[nodiscard]] inline bool uses_dual_form(const ProblemSet& problems) {
  return std::ssize(problems.rows()) < problems.matrix().n_columns;
}

/// The factorized optimality conditions of a loss with constant curvatures D_i = c_i l''. Their
/// matrix does not depend on the targets. With the penalty's column weights h it is
///
///     primal form:  (X, 1)' D (X, 1) + diag(h, intercept.penalty)
///     dual form:    I + D^(1/2) X diag(1 / h) X' D^(1/2)
///
/// Steps are computed from residuals, so repeating them is iterative refinement. Each column of an
/// argument belongs to one problem. If the factorization failed, every step is zero.
class RidgeSystem {
 public:
  RidgeSystem(const ProblemSet& problems, const Eigen::ArrayXd& curvatures, bool in_float32,
              const Executor& executor);

  /// In the primal form, the Newton step on the models for the negated gradients `residuals`.
  [[nodiscard]] Eigen::MatrixXd solve_primal(const Eigen::MatrixXd& residuals,
                                             const Executor& executor) const;

  /// In the dual form, the steps on theta and, in an extra row, on b. `residuals` holds
  /// D_i (y_i - s_i) - theta_i and, in its last row, sum of theta - intercept.penalty b.
  [[nodiscard]] Eigen::MatrixXd solve_dual(const Eigen::MatrixXd& residuals,
                                           const Executor& executor) const;

 private:
  [[nodiscard]] Eigen::MatrixXd solve(Eigen::MatrixXd rhs, const Executor& executor) const;

  Intercept intercept_;
  Vector sqrt_curvatures_;  ///< The diagonal of D^(1/2), in the dual form.
  Cholesky factor_;
  bool is_factorized_ = false;
};

}  // namespace swiftmargin::ridge

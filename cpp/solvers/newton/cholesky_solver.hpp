#pragma once

#include "matrix/cholesky.hpp"
#include "solvers/newton/hessian.hpp"

namespace swiftmargin::newton {

/// Solves with H by a Cholesky factorization, which it keeps while the Gram matrix is unchanged.
///
/// If a column's mean far exceeds its standard deviation, rounding in the Gram matrix loses its
/// variance. Such columns are centered implicitly: the system is solved for (w, u), where
/// u = b + shift . w is the score of the row `shift`.
class CholeskySolver {
 public:
  /// Returns H^-1 rhs. Unless `is_accurate`, H may be a close approximation.
  Vector solve(const Hessian& hessian, const Vector& rhs, bool is_accurate,
               const Executor& executor);

 private:
  /// Returns whether a column needs a new shift.
  bool update_shift(const Eigen::MatrixXd& gram, const Penalty& penalty);

  /// `jitter` is the relative increase of the Gram matrix's diagonal.
  [[nodiscard]] bool factorize(const Hessian& hessian, const Eigen::MatrixXd& gram, double jitter,
                               const Executor& executor);

  [[nodiscard]] Vector solve_centered(const Intercept& intercept, Vector rhs) const;

  GramRequest request_;
  Cholesky factor_;
  bool is_factorized_ = false;
};

}  // namespace swiftmargin::newton

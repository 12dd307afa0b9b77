#pragma once

#include <vector>

#include "matrix/cholesky.hpp"
#include "problem/multiclass/data_term.hpp"

namespace swiftmargin::newton {

/// DiagonalPreconditioner's approximation, for each class separately. It takes two passes.
class ClassDiagonalPreconditioner {
 public:
  ClassDiagonalPreconditioner(const multiclass::DataTerm& term, const Executor& executor);

  /// Multiplies a matrix with a row for each class by the approximate inverse.
  void apply(Eigen::Ref<Eigen::ArrayXXd> values) const;

 private:
  Eigen::ArrayXXd means_;
  Eigen::ArrayXXd inverse_diagonal_;
  Eigen::ArrayXd total_curvatures_;
  Eigen::ArrayXd inverse_intercept_curvatures_;
  Eigen::ArrayXd rank_one_coefficients_;
};

/// The Cholesky factor of the Hessian, or of its block for each class if the whole is too large.
///
/// The block of classes k and l is minus the Gram matrix with row weights c p_k p_l, and a block on
/// the diagonal is minus the sum of the others in its row. Each is estimated from rows that are
/// sampled in proportion to their weights, so most rows enter few blocks.
class ClassGramPreconditioner {
 public:
  /// The setup cost, or infinity if the factors would take too much memory.
  [[nodiscard]] static double estimate_work(const multiclass::Problem& problem);

  /// The means of the columns that free intercepts should absorb; see CholeskySolver. Empty if
  /// there are none.
  [[nodiscard]] static Vector choose_shift(const multiclass::LocalProblem& problem,
                                           const Executor& executor);

  /// It borrows `shift`.
  ClassGramPreconditioner(const multiclass::DataTerm& term, const Vector& shift,
                          const Executor& executor);

  /// Multiplies a matrix with a row for each class by the approximate inverse.
  void apply(Eigen::Ref<Eigen::ArrayXXd> values) const;

 private:
  const Vector& shift_;
  std::vector<Cholesky> factors_;
};

}  // namespace swiftmargin::newton

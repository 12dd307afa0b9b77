#include "solvers/ridge/ridge_system.hpp"

#include "matrix/gram.hpp"

namespace swiftmargin::ridge {

RidgeSystem::RidgeSystem(const ProblemSet& problems, const Eigen::ArrayXd& curvatures,
                         bool in_float32, const Executor& executor)
    : intercept_(problems.penalty().intercept) {
  Eigen::MatrixXd matrix;
  if (uses_dual_form(problems)) {
    sqrt_curvatures_ = curvatures.sqrt();
    matrix.setIdentity(sqrt_curvatures_.size(), sqrt_curvatures_.size());
    add_to_row_gram(problems.matrix(), problems.rows(), curvatures.data(),
                    problems.inverse_column_weights(), in_float32, matrix, executor);
  } else {
    const Index last = problems.matrix().n_columns;
    matrix.setZero(last + 1, last + 1);
    add_to_gram(problems.data(), problems.rows(), curvatures.data(), {{}, in_float32}, matrix,
                executor);
    for (Index column = 0; column < last; ++column) {
      matrix(column, column) += problems.penalty().get_column_weight(column);
    }
    matrix(last, last) += intercept_.penalty;
    if (!intercept_.is_fitted) matrix.row(last) = Vector::Unit(last + 1, last);
  }
  is_factorized_ = factor_.factorize(std::move(matrix), executor);
}

Eigen::MatrixXd RidgeSystem::solve(Eigen::MatrixXd rhs, const Executor& executor) const {
  if (!is_factorized_) return Eigen::MatrixXd::Zero(rhs.rows(), rhs.cols());
  const double work = 0.05 * static_cast<double>(rhs.rows() * rhs.rows());
  executor.for_each_chunk(rhs.cols(), work, [&](Index begin, Index end) {
    factor_.solve_for_columns(rhs.middleCols(begin, end - begin));
  });
  return rhs;
}

Eigen::MatrixXd RidgeSystem::solve_primal(const Eigen::MatrixXd& residuals,
                                          const Executor& executor) const {
  Eigen::MatrixXd rhs = residuals;
  if (!intercept_.is_fitted) rhs.bottomRows(1).setZero();
  return solve(std::move(rhs), executor);
}

Eigen::MatrixXd RidgeSystem::solve_dual(const Eigen::MatrixXd& residuals,
                                        const Executor& executor) const {
  // With theta = D^(1/2) z and q = D^(1/2) 1, the steps satisfy A dz + q db = D^(-1/2) residual and
  // intercept.penalty db - q . dz = the last residual. Solving for q too eliminates dz.
  const Index last = sqrt_curvatures_.size();
  const Index count = residuals.cols();
  Eigen::MatrixXd rhs(last, count + 1);
  rhs.leftCols(count) = residuals.topRows(last).array().colwise() / sqrt_curvatures_.array();
  rhs.col(count) = sqrt_curvatures_;
  const Eigen::MatrixXd solved =
      solve(std::move(rhs), executor).array().colwise() * sqrt_curvatures_.array();
  const double denominator = intercept_.penalty + solved.col(count).sum();
  const bool moves_intercept = intercept_.is_fitted && is_factorized_;
  Eigen::MatrixXd steps(last + 1, count);
  for (Index index = 0; index < count; ++index) {
    steps(last, index) =
        moves_intercept ? (solved.col(index).sum() + residuals(last, index)) / denominator : 0.0;
    steps.col(index).head(last) = solved.col(index) - (steps(last, index) * solved.col(count));
  }
  return steps;
}

}  // namespace swiftmargin::ridge

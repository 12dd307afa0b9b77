#pragma once

#include <Eigen/Core>

#include "penalties/intercept.hpp"

namespace swiftmargin {

/// A sum of squares below this fraction of its uncentered value is lost to rounding. Woodbury's
/// identity also cancels as many digits as the trace has. The limit leaves three.
inline constexpr double kMaxCancellation = 1e13;

/// The inverse of diag(d, intercept.penalty) + A (m, 1) (m, 1)'. That is the Hessian of
/// uncorrelated columns, where A is the sum of the rows' curvatures, m the mean row weighted by
/// them, and d the penalty plus the centered sums of squares. Without an intercept, its entry of a
/// result is 0.
class CenteredDiagonalInverse {
 public:
  CenteredDiagonalInverse() = default;

  /// Takes 1 / d, m and A.
  CenteredDiagonalInverse(Eigen::VectorXd inverse_diagonal, Eigen::VectorXd mean,
                          double total_curvature, Intercept intercept);

  /// Multiplies `vector`, whose last entry is the intercept, by the inverse.
  void apply(const Eigen::VectorXd& vector, Eigen::VectorXd& result) const;

 private:
  Eigen::VectorXd inverse_diagonal_;
  Eigen::VectorXd mean_;
  double total_curvature_ = 0.0;
  double inverse_intercept_curvature_ = 0.0;
  /// The coefficient of the Sherman-Morrison correction, after eliminating the intercept.
  double rank_one_coefficient_ = 0.0;
};

}  // namespace swiftmargin

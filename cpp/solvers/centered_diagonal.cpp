#include "solvers/centered_diagonal.hpp"

#include <algorithm>
#include <utility>

namespace swiftmargin {

CenteredDiagonalInverse::CenteredDiagonalInverse(Eigen::VectorXd inverse_diagonal,
                                                 Eigen::VectorXd mean, double total_curvature,
                                                 Intercept intercept)
    : inverse_diagonal_(std::move(inverse_diagonal)),
      mean_(std::move(mean)),
      total_curvature_(total_curvature) {
  double mean_weight = total_curvature_;
  if (intercept.is_fitted) {
    inverse_intercept_curvature_ = 1.0 / (total_curvature_ + intercept.penalty);
    mean_weight *= intercept.penalty * inverse_intercept_curvature_;
  }
  const double squared_norm = mean_.cwiseAbs2().dot(inverse_diagonal_);
  if (squared_norm > 0.0) mean_weight = std::min(mean_weight, kMaxCancellation / squared_norm);
  rank_one_coefficient_ = mean_weight / (1.0 + (mean_weight * squared_norm));
}

void CenteredDiagonalInverse::apply(const Eigen::VectorXd& vector, Eigen::VectorXd& result) const {
  const Eigen::Index last = mean_.size();
  result.resize(last + 1);
  auto weights = result.head(last);
  weights = inverse_diagonal_.cwiseProduct(
      vector.head(last) - (total_curvature_ * inverse_intercept_curvature_ * vector[last] * mean_));
  weights -= (rank_one_coefficient_ * mean_.dot(weights)) * inverse_diagonal_.cwiseProduct(mean_);
  result[last] =
      inverse_intercept_curvature_ * (vector[last] - (total_curvature_ * mean_.dot(weights)));
}

}  // namespace swiftmargin

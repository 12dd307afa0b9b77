#pragma once

#include <Eigen/Core>

#include "penalties/intercept.hpp"

namespace swiftmargin::many_labels {

/// Approximates the Hessian I + sum of D_i (x_i, 1) (x_i, 1)' by S plus the rank-one term of the
/// mean row, which is the largest eigenvalue by far when X is non-negative. S has the label's own
/// variances, and correlations that all labels share. Vectors have the intercept last.
class Preconditioner {
 public:
  Preconditioner() = default;

  /// Takes the sums of D_i (x_i, 1) and of D_i x_i^2. `inverse_correlations` is empty for
  /// uncorrelated columns, and must outlive this.
  Preconditioner(const Eigen::VectorXf& sums, const Eigen::VectorXf& squares,
                 const Eigen::MatrixXf& inverse_correlations, Intercept intercept)
      : intercept_(intercept),
        inverse_correlations_(&inverse_correlations),
        total_(std::max(sums[sums.size() - 1], 1e-20F)) {
    mean_ = sums.head(sums.size() - 1) / total_;
    // The second bound covers the cancellation in a nearly constant column.
    const auto second_moments = squares.head(mean_.size()).array();
    inverse_deviations_ =
        (1.0F + (second_moments - (total_ * mean_.array().square())).max(1e-4F * second_moments))
            .rsqrt();
    solved_mean_ = solve_centered(mean_);
    mean_norm_ = mean_.dot(solved_mean_);
  }

  /// Multiplies by the inverse, by the Sherman-Morrison formula.
  void apply(Eigen::VectorXf& vector) const {
    const Eigen::Index last = mean_.size();
    auto weights = vector.head(last);
    const double product = solved_mean_.dot(weights);
    // The result's score at the mean row, times the sum of D_i.
    const double denominator = (1.0 / total_) + mean_norm_;
    const double penalty = intercept_.penalty;
    const double factor = intercept_.is_fitted ? ((penalty * product) + vector[last]) /
                                                     ((penalty * denominator) + 1.0)
                                               : product / denominator;
    weights = solve_centered(weights - (static_cast<float>(factor) * mean_));
    vector[last] =
        intercept_.is_fitted ? static_cast<float>((factor * denominator) - product) : 0.0F;
  }

 private:
  /// S^-1 vector
  [[nodiscard]] Eigen::VectorXf solve_centered(Eigen::VectorXf vector) const {
    vector.array() *= inverse_deviations_.array();
    if (inverse_correlations_->size() > 0) vector = *inverse_correlations_ * vector;
    vector.array() *= inverse_deviations_.array();
    return vector;
  }

  Intercept intercept_;
  const Eigen::MatrixXf* inverse_correlations_ = nullptr;
  float total_ = 0.0F;
  double mean_norm_ = 0.0;  ///< mean' S^-1 mean
  Eigen::VectorXf mean_;
  Eigen::VectorXf solved_mean_;
  Eigen::VectorXf inverse_deviations_;
};

}  // namespace swiftmargin::many_labels

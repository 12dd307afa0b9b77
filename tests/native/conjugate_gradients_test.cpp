#include "solvers/conjugate_gradients.hpp"

#include <gtest/gtest.h>

#include <Eigen/Cholesky>

#include "base/random.hpp"

namespace swiftmargin {
namespace {

/// A system with a well-conditioned matrix, times column scales from 1 to 1e4 on both sides.
class ConjugateGradientsTest : public testing::Test {
 protected:
  static constexpr Index kSize = 20;

  ConjugateGradientsTest() {
    Random random(0);
    Eigen::MatrixXd factor(kSize, kSize);
    for (double& value : factor.reshaped()) value = static_cast<double>(random.draw_index(7) - 3);
    for (Index index = 0; index < kSize; ++index) {
      factor(index, index) += 10.0;
      factor.col(index) *= std::pow(10.0, static_cast<double>(index % 5));
    }
    matrix_ = factor.transpose().lazyProduct(factor);
  }

  /// Solves with the Jacobi preconditioner.
  Eigen::VectorXd solve(double tolerance, int max_products = 1000) {
    product_count_ = 0;
    return solve_conjugate_gradients(
        [&](const Eigen::VectorXd& input, Eigen::VectorXd& output) {
          ++product_count_;
          output = matrix_ * input;
        },
        [&](const Eigen::VectorXd& input, Eigen::VectorXd& output) {
          output = input.cwiseQuotient(matrix_.diagonal());
        },
        rhs_, tolerance, [&] { return product_count_ >= max_products; });
  }

  /// The residual's norm under the preconditioner, relative to that of the zero solution.
  [[nodiscard]] double compute_relative_residual(const Eigen::VectorXd& solution) const {
    const Eigen::VectorXd scales = matrix_.diagonal().cwiseSqrt();
    return (rhs_ - (matrix_ * solution)).cwiseQuotient(scales).norm() /
           rhs_.cwiseQuotient(scales).norm();
  }

  Eigen::MatrixXd matrix_;
  Eigen::VectorXd rhs_ = Eigen::VectorXd::LinSpaced(kSize, -1.0, 2.0);
  int product_count_ = 0;
};

TEST_F(ConjugateGradientsTest, MatchesCholeskySolve) {
  const Eigen::VectorXd expected = matrix_.llt().solve(rhs_);
  EXPECT_LT((solve(1e-12) - expected).norm(), 1e-9 * expected.norm());
  // Exact arithmetic needs at most kSize iterations; rounding adds a few.
  EXPECT_LE(product_count_, 2 * kSize);
}

TEST_F(ConjugateGradientsTest, StopsAtFirstIterateWithinTolerance) {
  EXPECT_LE(compute_relative_residual(solve(0.1)), 0.1);
  const int previous_iteration = product_count_ - 1;
  EXPECT_GT(compute_relative_residual(solve(0.1, previous_iteration)), 0.1);
  EXPECT_EQ(product_count_, previous_iteration);
}

TEST_F(ConjugateGradientsTest, ZeroRightHandSideNeedsNoProduct) {
  rhs_.setZero();
  EXPECT_EQ(solve(1e-12).norm(), 0.0);
  EXPECT_EQ(product_count_, 0);
}

TEST_F(ConjugateGradientsTest, ZeroCurvatureGivesFiniteSolution) {
  const Eigen::VectorXd solution = solve_conjugate_gradients(
      [](const Eigen::VectorXd& input, Eigen::VectorXd& output) { output = 0.0 * input; },
      [](const Eigen::VectorXd& input, Eigen::VectorXd& output) { output = input; }, rhs_, 1e-12,
      [] { return false; });
  EXPECT_TRUE(solution.allFinite());
}

}  // namespace
}  // namespace swiftmargin

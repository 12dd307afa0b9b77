#include "matrix/cholesky.hpp"

#include <cmath>

#include "base/random.hpp"
#include "forced_threads.hpp"

namespace swiftmargin {
namespace {

/// The parameter is the matrix size. Its values give zero, one and several parallel steps.
class CholeskyTest : public ForcedThreadsTest, public testing::WithParamInterface<Index> {
 protected:
  CholeskyTest() {
    Random random(0);
    for (Index column = 0; column < GetParam(); ++column) {
      expected_factor_(column, column) = 4.0 * std::sqrt(static_cast<double>(GetParam()));
      for (Index row = column + 1; row < GetParam(); ++row) {
        expected_factor_(row, column) = static_cast<double>(random.draw_index(5) - 2);
      }
    }
    matrix_ = expected_factor_ * expected_factor_.transpose();
    matrix_.triangularView<Eigen::StrictlyUpper>().setZero();
  }

  Eigen::MatrixXd expected_factor_ = Eigen::MatrixXd::Zero(GetParam(), GetParam());
  Eigen::MatrixXd matrix_;
};

TEST_P(CholeskyTest, RecoversFactorWithAnyThreadCount) {
  Eigen::MatrixXd serial_factor = matrix_;
  ASSERT_TRUE(factorize_in_place(serial_factor, Executor(1)));
  ASSERT_TRUE(factorize_in_place(matrix_, Executor(3)));
  EXPECT_LE((matrix_ - expected_factor_).norm(), 1e-14 * expected_factor_.norm());
  EXPECT_TRUE(matrix_ == serial_factor);
  EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop) > 1, GetParam() > 192);
}

TEST_P(CholeskyTest, RejectsIndefiniteMatrix) {
  for (const Index index : {Index{0}, GetParam() / 2, GetParam() - 1}) {
    Eigen::MatrixXd matrix = matrix_;
    matrix(index, index) -= 1.001 * std::pow(expected_factor_(index, index), 2);
    EXPECT_FALSE(factorize_in_place(matrix, Executor(3))) << "pivot " << index;
  }
}

INSTANTIATE_TEST_SUITE_P(Sizes, CholeskyTest, testing::Values(1, 192, 193, 480, 517));

}  // namespace
}  // namespace swiftmargin

#pragma once

#include <vector>

#include "solvers/centered_diagonal.hpp"
#include "streaming/precision_matrix.hpp"

namespace swiftmargin::streaming {

/// For each output, D = diag(S, 0) + A (m, 1) (m, 1)', as if the columns were uncorrelated. A is
/// the sum of the rows' curvatures, m their weighted mean, and S the weighted sums of (x - m)^2.
/// The mean is 0 outside the frequent columns.
class DiagonalPrecision final : public PrecisionMatrix {
 public:
  /// `curvature` is (S, A), laid out like a model. `means` has a row for each output and a column
  /// for each of `frequent_columns`, which it borrows. `damping` is added to A in H.
  DiagonalPrecision(Vector curvature, std::span<const Index> frequent_columns,
                    Eigen::MatrixXd means, Intercept intercept, double damping);

  [[nodiscard]] const Vector& get_curvature() const { return curvature_; }
  [[nodiscard]] const Eigen::MatrixXd& get_means() const { return means_; }

  [[nodiscard]] std::unique_ptr<PrecisionMatrix> clone() const override {
    return std::make_unique<DiagonalPrecision>(*this);
  }
  [[nodiscard]] Index estimate_update_cost() const override { return 5; }
  void add_hessian(const BatchTerm& term, const Executor& executor) override;
  void factorize(const Executor& executor) override;
  void add_product(const Vector& vector, Vector& total) const override;
  void solve(const Vector& rhs, Vector& solution) const override;

 private:
  /// The index in a model of a frequent column or, for the index after the last, the intercept.
  [[nodiscard]] Index locate_parameter(Index index, Index output) const {
    return index < means_.cols() ? (frequent_columns_[index] * means_.rows()) + output
                                 : curvature_.size() - means_.rows() + output;
  }

  Vector curvature_;
  std::span<const Index> frequent_columns_;
  Eigen::MatrixXd means_;
  Intercept intercept_;
  double damping_;
  Vector inverse_diagonal_;
  std::vector<CenteredDiagonalInverse> frequent_inverses_;  ///< For each output.
};

}  // namespace swiftmargin::streaming

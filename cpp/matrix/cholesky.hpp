#pragma once

#include <Eigen/Core>
#include <utility>

#include "base/index.hpp"
#include "parallel/executor.hpp"

// Dense symmetric and triangular algebra. Eigen's templates for it take seconds to compile in each
// translation unit, so only cholesky.cpp instantiates them. Only lower triangles are accessed.
namespace swiftmargin {

using DenseView = Eigen::Ref<Eigen::MatrixXd>;
using ConstDenseView = const Eigen::Ref<const Eigen::MatrixXd>&;

/// symmetric += scale * columns * columns'
void add_outer_products(DenseView symmetric, ConstDenseView columns, double scale = 1.0);

/// Replaces `matrix` by L, where L L' = matrix. Returns false if it is not positive definite.
[[nodiscard]] bool factorize_in_place(DenseView matrix);

/// The same on `executor`'s threads and with cancellation, if `matrix` has over 192 columns.
[[nodiscard]] bool factorize_in_place(DenseView matrix, const Executor& executor);

/// vector = L^-1 vector
void solve_lower(ConstDenseView factor, Eigen::Ref<Eigen::VectorXd> vector);

/// vector = L'^-1 vector
void solve_lower_transposed(ConstDenseView factor, Eigen::Ref<Eigen::VectorXd> vector);

/// columns = L^-1 columns
void solve_lower_for_columns(ConstDenseView factor, DenseView columns);

/// Replaces each row r of `rows` by L^-1 r.
void solve_lower_for_rows(ConstDenseView factor, DenseView rows);

/// Updates `factor` in O(size^2), as if row and column `index` of L L' were those of the identity.
void remove_factor_coordinate(DenseView factor, Index index);

/// The factorization A = L L' of a symmetric positive definite matrix.
class Cholesky {
 public:
  /// Returns false if `matrix` is not positive definite. Solutions are then meaningless.
  bool factorize(Eigen::MatrixXd matrix) {
    factor_ = std::move(matrix);
    return factorize_in_place(factor_);
  }

  bool factorize(Eigen::MatrixXd matrix, const Executor& executor) {
    factor_ = std::move(matrix);
    return factorize_in_place(factor_, executor);
  }

  [[nodiscard]] Index size() const { return factor_.rows(); }

  /// A^-1 rhs
  [[nodiscard]] Eigen::VectorXd solve(Eigen::VectorXd rhs) const;

  /// columns = A^-1 columns
  void solve_for_columns(DenseView columns) const;

  void remove_coordinate(Index index) { remove_factor_coordinate(factor_, index); }

 private:
  Eigen::MatrixXd factor_;
};

}  // namespace swiftmargin

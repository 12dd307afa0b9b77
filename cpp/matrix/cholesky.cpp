#include "matrix/cholesky.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

// Eigen's solveInPlace writes through a const reference, so these outputs look unmodified.
// NOLINTBEGIN(performance-unnecessary-value-param)
namespace swiftmargin {
namespace {

constexpr Index kBlockSize = 96;

Index count_blocks(Index size) { return (size + kBlockSize - 1) / kBlockSize; }

/// symmetric -= panel * panel', with a task for each block of columns.
void subtract_outer_products(DenseView symmetric, ConstDenseView panel, const Executor& executor) {
  const Index block_count = count_blocks(symmetric.cols());
  executor.run(block_count, [&](Index task) {
    // Tall and short blocks alternate, so that ranges of tasks have equal work.
    const Index begin = kBlockSize * (task % 2 == 0 ? task / 2 : block_count - 1 - (task / 2));
    const Index width = std::min(kBlockSize, symmetric.cols() - begin);
    const Index height = symmetric.rows() - begin - width;
    const auto panel_rows = panel.middleRows(begin, width);
    add_outer_products(symmetric.block(begin, begin, width, width), panel_rows, -1.0);
    symmetric.block(begin + width, begin, height, width).noalias() -=
        panel.bottomRows(height) * panel_rows.transpose();
  });
}

}  // namespace

void add_outer_products(DenseView symmetric, ConstDenseView columns, double scale) {
  if (columns.size() > 0) symmetric.selfadjointView<Eigen::Lower>().rankUpdate(columns, scale);
}

bool factorize_in_place(DenseView matrix) {
  return matrix.size() == 0 || Eigen::LLT<DenseView>(matrix).info() == Eigen::Success;
}

bool factorize_in_place(DenseView matrix, const Executor& executor) {
  // The right-looking algorithm. The last two blocks are too small to amortize threads.
  Index begin = 0;
  for (; matrix.rows() - begin > 2 * kBlockSize; begin += kBlockSize) {
    const Index trailing_size = matrix.rows() - begin - kBlockSize;
    auto diagonal_block = matrix.block(begin, begin, kBlockSize, kBlockSize);
    auto panel = matrix.block(begin + kBlockSize, begin, trailing_size, kBlockSize);
    if (!factorize_in_place(diagonal_block)) return false;
    executor.run(count_blocks(trailing_size), [&](Index block) {
      const Index first_row = block * kBlockSize;
      const Index row_count = std::min(kBlockSize, trailing_size - first_row);
      solve_lower_for_rows(diagonal_block, panel.middleRows(first_row, row_count));
    });
    subtract_outer_products(matrix.bottomRightCorner(trailing_size, trailing_size), panel,
                            executor);
  }
  return factorize_in_place(matrix.bottomRightCorner(matrix.rows() - begin, matrix.rows() - begin));
}

void solve_lower(ConstDenseView factor, Eigen::Ref<Eigen::VectorXd> vector) {
  factor.triangularView<Eigen::Lower>().solveInPlace(vector);
}

void solve_lower_transposed(ConstDenseView factor, Eigen::Ref<Eigen::VectorXd> vector) {
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(vector);
}

void solve_lower_for_columns(ConstDenseView factor, DenseView columns) {
  factor.triangularView<Eigen::Lower>().solveInPlace(columns);
}

void solve_lower_for_rows(ConstDenseView factor, DenseView rows) {
  if (rows.size() == 0) return;
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(rows);
}

void remove_factor_coordinate(DenseView factor, Index index) {
  // Givens rotations move the removed column into the later ones.
  const Index size = factor.rows();
  Eigen::VectorXd removed(size);
  removed.tail(size - index) = factor.col(index).tail(size - index);
  factor.row(index).head(index).setZero();
  factor.col(index).tail(size - index).setZero();
  factor(index, index) = 1.0;
  for (Index column = index + 1; column < size; ++column) {
    if (removed[column] == 0.0) continue;
    double* const entries = &factor(0, column);
    const double norm = std::hypot(entries[column], removed[column]);
    const double cosine = entries[column] / norm;
    const double sine = removed[column] / norm;
    for (Index row = column; row < size; ++row) {
      const double entry = entries[row];
      entries[row] = (cosine * entry) + (sine * removed[row]);
      removed[row] = (cosine * removed[row]) - (sine * entry);
    }
  }
}

Eigen::VectorXd Cholesky::solve(Eigen::VectorXd rhs) const {
  solve_lower(factor_, rhs);
  solve_lower_transposed(factor_, rhs);
  return rhs;
}

void Cholesky::solve_for_columns(DenseView columns) const {
  solve_lower_for_columns(factor_, columns);
  factor_.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
}

}  // namespace swiftmargin
// NOLINTEND(performance-unnecessary-value-param)

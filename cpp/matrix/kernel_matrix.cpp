#include "matrix/kernel_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "matrix/cholesky.hpp"
#include "matrix/gram.hpp"

namespace swiftmargin {
namespace {

constexpr Index kPanelWidth = 256;

struct SparseEntry {
  Index column;
  Index position;
  double value;
};

/// The entries of X S^(1/2), sorted by column.
std::vector<SparseEntry> transpose_rows(const Matrix& matrix, RowIndices rows,
                                        std::span<const double> column_scales) {
  std::vector<SparseEntry> entries;
  for (Index position = 0; position < std::ssize(rows); ++position) {
    matrix.visit([&](const auto& view) {
      const auto row = view.row(rows[position]);
      for (Index entry = 0; entry < row.size; ++entry) {
        entries.push_back({row.column(entry), position, row.values[entry]});
      }
    });
  }
  if (!column_scales.empty()) {
    for (SparseEntry& entry : entries) entry.value *= std::sqrt(column_scales[entry.column]);
  }
  std::ranges::stable_sort(entries, {}, &SparseEntry::column);
  return entries;
}

/// Adds the outer product of each column to the lower triangle of `kernel`. Columns with a density
/// above 1/4 are collected in dense panels.
void add_sparse_columns(std::span<const SparseEntry> entries, Eigen::MatrixXd& kernel) {
  Eigen::MatrixXd panel(kernel.rows(), kPanelWidth);
  Index width = 0;
  for (auto begin = entries.begin(); begin != entries.end();) {
    const auto end = std::find_if(begin, entries.end(), [&](const SparseEntry& entry) {
      return entry.column != begin->column;
    });
    if (4 * (end - begin) > kernel.rows()) {
      if (width == kPanelWidth) add_outer_products(kernel, panel);
      width %= kPanelWidth;
      auto column = panel.col(width++).setZero();
      for (; begin != end; ++begin) column[begin->position] = begin->value;
    }
    for (; begin != end; ++begin) {
      for (auto other = begin; other != end; ++other) {
        kernel(other->position, begin->position) += begin->value * other->value;
      }
    }
  }
  add_outer_products(kernel, panel.leftCols(width));
}

}  // namespace

Eigen::MatrixXd compute_kernel_matrix(const Matrix& matrix, RowIndices rows,
                                      std::span<const double> column_scales,
                                      const Executor& executor) {
  Eigen::MatrixXd kernel = Eigen::MatrixXd::Zero(std::ssize(rows), std::ssize(rows));
  if (matrix.is_dense()) {
    const std::vector<double> row_factors(rows.size(), 1.0);
    add_to_row_gram(matrix, rows, row_factors.data(), column_scales, false, kernel, executor);
  } else {
    add_sparse_columns(transpose_rows(matrix, rows, column_scales), kernel);
  }
  return kernel.selfadjointView<Eigen::Lower>();
}

double estimate_kernel_matrix_work(const Matrix& matrix, Index row_count) {
  const auto count = static_cast<double>(row_count);
  return count * matrix.get_entries_per_row() * ((matrix.is_dense() ? 2.0 : 50.0) + (0.03 * count));
}

}  // namespace swiftmargin

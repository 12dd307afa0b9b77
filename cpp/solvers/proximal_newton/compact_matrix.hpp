#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/buffer.hpp"
#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin::proximal_newton {

/// An owning float64 matrix, dense or CSR, that reuses its memory. It holds a few columns of X as
/// its rows, so the row kernels and the products of matrix/ work on columns. The indices of
/// a sparse row are increasing.
class CompactMatrix {
 public:
  CompactMatrix(bool is_dense, Index column_count);

  [[nodiscard]] Index row_count() const { return std::ssize(begins_); }

  /// In the units of Executor.
  [[nodiscard]] double get_work_per_entry() const { return is_dense_ ? 0.25 : 0.7; }

  /// Valid until the matrix changes.
  [[nodiscard]] Matrix get_view() const;

  /// Returns `action(row)` for the DenseRow or SparseRow at `index`.
  template <class Action>
  decltype(auto) visit_row(Index index, const Action& action) const {
    const double* const values = values_.data() + begins_[index];
    const Index size = ends_[index] - begins_[index];
    if (is_dense_) return action(DenseRow<double>{values, size});
    return action(SparseRow<double, std::int32_t>{values, columns_.data() + begins_[index], size});
  }

  [[nodiscard]] Index count_entries(RowIndices rows) const;

  /// Removes all rows but `rows`, which are increasing.
  void keep_rows(RowIndices rows);

  void append_ones();

  /// If all entries of a row are within a factor of 2, subtracts their midrange and returns it.
  /// That subtraction is exact, by Sterbenz's lemma. Otherwise returns 0.
  double center_row(Index row);

  /// Appends a row for each of `source_columns`, with that column's entries in `source_rows`.
  /// `source` must be dense exactly if this matrix is. If it is column-major, `source_rows` must be
  /// increasing.
  void append_transposed(const Matrix& source, RowIndices source_rows,
                         std::span<const Index> source_columns, const Executor& executor);

  /// Becomes `rows` of `source` with column i multiplied by scales[i]. A sparse matrix drops the
  /// zeros. Any thread may call `on_row(index)`, while that row is still in its cache.
  void assign_scaled(const CompactMatrix& source, RowIndices rows, const double* scales,
                     const std::function<void(Index)>& on_row, const Executor& executor);

 private:
  [[nodiscard]] Index get_used_size() const { return ends_.empty() ? 0 : ends_.back(); }

  /// Appends uninitialized rows of these sizes.
  void append_rows(std::span<const Index> sizes);

  void sort_row(Index row);
  void copy_columns(const Matrix& source, RowIndices source_rows,
                    std::span<const Index> source_columns, const Executor& executor);
  void transpose_dense(const Matrix& source, RowIndices source_rows,
                       std::span<const Index> source_columns, const Executor& executor);
  void transpose_sparse(const Matrix& source, RowIndices source_rows,
                        std::span<const Index> source_columns, const Executor& executor);

  bool is_dense_;
  Index column_count_;
  Buffer<double> values_;
  Buffer<std::int32_t> columns_;
  std::vector<Index> begins_;
  std::vector<Index> ends_;
};

}  // namespace swiftmargin::proximal_newton

#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "matrix/matrix.hpp"

namespace swiftmargin {

/// A sparse matrix restricted to the columns in which it has entries, built in O(entries).
/// Frequent columns tend to come first, so that most reads of a vector stay in cache. It copies the
/// column indices and borrows the rest. A dense matrix keeps its columns.
class RenumberedMatrix {
 public:
  /// Requires valid column indices. A matrix without entries keeps column 0.
  explicit RenumberedMatrix(const Matrix& original);

  [[nodiscard]] const Matrix& get_matrix() const { return matrix_; }

  /// The original index of each column, then the original column count: the intercept's index.
  [[nodiscard]] const std::vector<std::uint32_t>& get_columns() const { return columns_; }

 private:
  template <class Column>
  void renumber_by_frequency(std::span<const Column> entries);
  template <class Column>
  void renumber_by_first_occurrence(std::span<const Column> entries);

  Matrix matrix_;
  std::vector<std::uint32_t> columns_;
  Buffer<std::int32_t> entry_columns_;
};

}  // namespace swiftmargin

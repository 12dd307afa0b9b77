#pragma once

#include <memory>
#include <span>

#include "base/allocator.hpp"
#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

class ColumnSplit;

/// A validated matrix, with the row statistics that the validation pass computes.
class Dataset {
 public:
  /// Throws InvalidEntryError for an invalid entry; see check_entries.
  Dataset(const Matrix& matrix, const Executor& executor);

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  [[nodiscard]] Index n_rows() const { return matrix_.n_rows; }
  [[nodiscard]] Index n_columns() const { return matrix_.n_columns; }
  [[nodiscard]] std::span<const double> squared_norms() const { return squared_norms_; }

  /// The indices 0 to n_rows - 1.
  [[nodiscard]] RowIndices all_rows() const { return all_rows_; }

  /// Whether the column indices of every row are strictly increasing.
  [[nodiscard]] bool has_sorted_indices() const { return has_sorted_indices_; }

  /// Whether a row repeats a column index. `squared_norms` is then wrong, so the caller must sum
  /// the duplicates before training.
  [[nodiscard]] bool has_duplicate_entries() const { return has_duplicates_; }

  /// Creates the split on first use, and keeps it for later fits. Any thread may call it.
  [[nodiscard]] const ColumnSplit& get_column_split(int shard_count,
                                                    const Executor& executor) const;

 private:
  struct SplitCache;

  Matrix matrix_;
  AlignedVector<double> squared_norms_;
  AlignedVector<Index> all_rows_;
  std::shared_ptr<SplitCache> split_cache_;
  bool has_sorted_indices_ = true;
  bool has_duplicates_ = false;
};

}  // namespace swiftmargin

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "matrix/dataset.hpp"

namespace swiftmargin {

/// A copy of sparse rows without unused columns, in which the columns that occur in only one row
/// become one column that holds their norm. Under a uniform L2 penalty that is the same problem,
/// because their optimal weights are proportional to their entries. On text it removes most
/// columns, and so most of the memory traffic of a model with many classes.
class MergedMatrix {
 public:
  /// Copies `rows`, which must be increasing, and leaves the others empty. Returns null unless X is
  /// sparse, and the model of `problem_count` problems is large and shrinks substantially.
  [[nodiscard]] static std::unique_ptr<MergedMatrix> try_create(const Dataset& data,
                                                                RowIndices rows,
                                                                Index problem_count,
                                                                Index max_entry_count,
                                                                const Executor& executor);

  /// `counts` has the number of entries of each column, up to 2.
  MergedMatrix(const Matrix& original, RowIndices rows, std::span<const std::uint8_t> counts,
               const Executor& executor);

  /// Also replaces k identical columns by one, times sqrt(k). The words of a passage that several
  /// documents quote are such columns. It takes a few passes, which many fits must amortize.
  void merge_duplicate_columns(const Executor& executor);

  [[nodiscard]] const Matrix& get_matrix() const { return matrix_; }

  /// Original column j has `get_factors()[j]` times the weight of column `get_sources()[j]`.
  [[nodiscard]] std::span<const std::int32_t> get_sources() const { return sources_.span(); }
  [[nodiscard]] std::span<const double> get_factors() const { return factors_.span(); }

 private:
  /// The first column that is identical to each column.
  [[nodiscard]] std::vector<std::int32_t> find_first_duplicates(const Executor& executor) const;

  void set_matrix(Index column_count);

  Buffer<std::int32_t> sources_;
  Buffer<double> factors_;
  Buffer<double> values_;
  Buffer<std::int32_t> columns_;
  std::vector<Index> offsets_;
  Matrix matrix_;
};

}  // namespace swiftmargin

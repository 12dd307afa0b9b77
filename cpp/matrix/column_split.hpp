#pragma once

#include <cstddef>
#include <vector>

#include "base/buffer.hpp"
#include "matrix/dataset.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// Partitions a CSR matrix into shards: column ranges with about equal numbers of entries.
///
/// With sorted indices, a shard is a slice of each row. Otherwise the entries are copied once, and
/// each row is grouped by shard. Selecting a shard's entries in every epoch would need no copy, but
/// would cancel most of the speedup from a second thread.
class ColumnSplit {
 public:
  /// Requires `is_supported(data)`. Dataset::get_column_split shares the result among fits.
  ColumnSplit(const Dataset& data, int shard_count, const Executor& executor);

  /// Whether the matrix is sparse, and either sorted or small enough to copy.
  [[nodiscard]] static bool is_supported(const Dataset& data);

  [[nodiscard]] int shard_count() const { return static_cast<int>(boundaries_.size()) + 1; }

  /// Restricts `rows`, the view of the whole matrix, to the columns of `shard`.
  template <class Value, class Column>
  [[nodiscard]] CsrRows<Value, Column> select_shard(CsrRows<Value, Column> rows, int shard) const {
    if (values_.size() > 0) {
      rows.values = reinterpret_cast<const Value*>(values_.data());
      rows.columns = reinterpret_cast<const Column*>(columns_.data());
    }
    if (shard > 0) rows.begins = boundaries_[shard - 1].data();
    if (shard + 1 < shard_count()) rows.ends = boundaries_[shard].data();
    return rows;
  }

 private:
  /// boundaries_[k][i] is the offset of the first entry of row i in shard k + 1.
  std::vector<std::vector<Index>> boundaries_;

  // The copy, in the matrix's types and at its offsets. Empty for sorted indices.
  Buffer<std::byte> values_;
  Buffer<std::byte> columns_;
};

/// Estimates the root mean square cosine similarity between pairs of `rows`, from a fixed sample.
[[nodiscard]] double estimate_row_cosine(const Dataset& data, RowIndices rows);

}  // namespace swiftmargin

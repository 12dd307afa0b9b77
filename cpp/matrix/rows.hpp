#pragma once

#include "base/index.hpp"

namespace swiftmargin {

/// Row views borrow the caller's memory. Entry k of a row has value `values[k]` and column index
/// `column(k)`.
template <class Value>
struct DenseRow {
  static constexpr bool kDense = true;
  const Value* values;
  Index size;

  [[nodiscard]] static Index column(Index entry) { return entry; }
};

/// Column indices need not be sorted.
template <class Value, class Column>
struct SparseRow {
  static constexpr bool kDense = false;
  const Value* values;
  const Column* columns;
  Index size;

  [[nodiscard]] Index column(Index entry) const { return columns[entry]; }
};

/// A C-ordered array.
template <class Value>
struct DenseRows {
  using Row = DenseRow<Value>;
  const Value* values;
  Index n_columns;

  [[nodiscard]] Row row(Index row) const { return {values + (row * n_columns), n_columns}; }
};

/// Compressed sparse rows: row i holds the entries [begins[i], ends[i]). For a whole matrix
/// `begins` is SciPy's indptr and `ends` is `begins + 1`; ColumnSplit sets narrower bounds.
template <class Value, class Column>
struct CsrRows {
  using Row = SparseRow<Value, Column>;
  const Value* values;
  const Column* columns;
  const Index* begins;
  const Index* ends;
  Index n_columns;

  [[nodiscard]] Row row(Index row) const {
    return {values + begins[row], columns + begins[row], ends[row] - begins[row]};
  }
};

}  // namespace swiftmargin

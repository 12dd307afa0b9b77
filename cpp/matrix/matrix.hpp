#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <variant>

#include "base/index.hpp"
#include "matrix/rows.hpp"

namespace swiftmargin {

[[noreturn]] void throw_column_major_error();

/// A non-owning view of a dense or compressed sparse matrix. Dataset validates its entries.
struct Matrix {
  std::variant<DenseRows<double>, DenseRows<float>, CsrRows<double, std::int32_t>,
               CsrRows<float, std::int32_t>, CsrRows<double, std::int64_t>,
               CsrRows<float, std::int64_t>>
      storage;
  Index n_rows = 0;
  Index n_columns = 0;
  Index n_entries = 0;

  /// Whether the rows of `storage` are this matrix's columns, as in CSC or Fortran order.
  bool is_column_major = false;

  /// Calls `action(rows)` with the concrete view. Call it once, outside the loop over rows.
  /// A column-major matrix has no row view and throws; visit its transpose instead.
  template <class Action>
  decltype(auto) visit(const Action& action) const {
    if (is_column_major) throw_column_major_error();
    return std::visit(action, storage);
  }

  [[nodiscard]] Matrix transpose() const {
    return {storage, n_columns, n_rows, n_entries, !is_column_major};
  }

  [[nodiscard]] bool is_dense() const {
    return std::visit([]<class Rows>(const Rows&) { return Rows::Row::kDense; }, storage);
  }

  [[nodiscard]] double get_entries_per_row() const {
    return n_rows == 0 ? 0.0 : static_cast<double>(n_entries) / static_cast<double>(n_rows);
  }

  /// The cost of a dot product with an average row, in Executor's work units.
  [[nodiscard]] double estimate_row_work() const {
    return 4.0 + (get_entries_per_row() * (is_dense() ? 0.25 : 0.7));
  }
};

/// Throws std::invalid_argument unless `offsets` start at 0, never decrease and end within
/// `stored_count`.
void check_offsets(std::span<const Index> offsets, Index stored_count);

/// Whether all column indices of `row` are in [0, n_columns). The loop vectorizes.
template <class Row>
[[nodiscard]] bool has_valid_columns(const Row& row, Index n_columns) {
  if constexpr (Row::kDense) {
    return true;
  } else {
    // As unsigned, a negative index exceeds every valid one, so the maximum checks both bounds.
    using Column = std::remove_cvref_t<decltype(*row.columns)>;
    std::make_unsigned_t<Column> largest = 0;
    for (Index entry = 0; entry < row.size; ++entry) {
      largest = std::max<decltype(largest)>(largest, row.columns[entry]);
    }
    const auto column = static_cast<Column>(largest);
    return row.size == 0 || (column >= 0 && column < n_columns);
  }
}

/// Larger entries are rejected: float64 cannot certify the duality gap of such a problem.
inline constexpr double kMaxEntryMagnitude = 1e20;

/// Throws InvalidEntryError for the first entry that is not finite, exceeds kMaxEntryMagnitude or
/// has a column index out of range. Slow: call it only after a vectorized check has failed.
void check_entries(const Matrix& matrix);

struct Entry {
  Index row = 0;
  Index column = 0;
  double value = 0.0;
};

/// The entry of the largest magnitude.
[[nodiscard]] Entry find_largest_entry(const Matrix& matrix);

}  // namespace swiftmargin

#pragma once

#include "base/index.hpp"

namespace swiftmargin {

/// A view of a row with each entry multiplied by its column's scale, for `add_scaled`.
template <class Row>
struct ScaledRow {
  static constexpr bool kDense = Row::kDense;

  struct Values {
    Row row;
    const double* column_scales;

    double operator[](Index entry) const {
      return row.values[entry] * column_scales[row.column(entry)];
    }
  };

  ScaledRow(const Row& row, const double* column_scales)
      : values{row, column_scales}, size(row.size) {}

  [[nodiscard]] Index column(Index entry) const { return values.row.column(entry); }

  Values values;
  Index size;
};

}  // namespace swiftmargin

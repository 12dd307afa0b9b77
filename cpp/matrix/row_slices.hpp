#pragma once

#include "matrix/matrix.hpp"
#include "matrix/row_kernels.hpp"

namespace swiftmargin {

/// Calls `action(position, slice)` with the columns [first, first + size) of each of `rows`.
/// `matrix` must be dense.
template <class Action>
void for_each_row_slice(const Matrix& matrix, RowIndices rows, Index first, Index size,
                        const Action& action) {
  matrix.visit([&]<class Rows>(const Rows& view) {
    if constexpr (Rows::Row::kDense) {
      for (Index position = 0; position < std::ssize(rows); ++position) {
        // A slice is too short for the hardware prefetcher.
        const auto upcoming = view.row(rows[std::min(position + 2, std::ssize(rows) - 1)]);
        for (Index entry = 0; entry < size; entry += kBlockEntries) {
          __builtin_prefetch(upcoming.values + first + entry);
        }
        action(position, typename Rows::Row{view.row(rows[position]).values + first, size});
      }
    }
  });
}

}  // namespace swiftmargin

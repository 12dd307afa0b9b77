#pragma once

#include "base/allocator.hpp"
#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin::sgd {

/// The moments of each column over `row_count` rows. They are additive across batches.
struct ColumnStatistics {
  static constexpr Index kMomentCount = 3;

  AlignedVector<double>
      moments;  ///< Per column: the number of nonzeros, the sum and the sum of squares.
  Index row_count = 0;

  [[nodiscard]] Index get_column_count() const { return std::ssize(moments) / kMomentCount; }
  [[nodiscard]] double get_nonzero_count(Index column) const {
    return moments[kMomentCount * column];
  }
  [[nodiscard]] double get_sum(Index column) const { return moments[(kMomentCount * column) + 1]; }
  [[nodiscard]] double get_sum_of_squares(Index column) const {
    return moments[(kMomentCount * column) + 2];
  }

  /// Requires equal column counts.
  ColumnStatistics& operator+=(const ColumnStatistics& other);
};

[[nodiscard]] ColumnStatistics compute_column_statistics(const Matrix& matrix, RowIndices rows,
                                                         const Executor& executor);

}  // namespace swiftmargin::sgd

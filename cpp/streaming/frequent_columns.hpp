#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "matrix/matrix.hpp"

namespace swiftmargin::streaming {

/// A column is frequent while it has been non-zero in more than this fraction of the rows since it
/// became frequent. In any other column, centering would reduce the sum of squares by about this
/// fraction at most.
inline constexpr double kMinColumnFrequency = 1.0 / 16;

/// The columns whose means a diagonal precision stores. They are found by lossy counting (Manku and
/// Motwani, 2002), so their number is proportional to the non-zeros of a row.
struct FrequentColumns {
  std::vector<Index> columns;
  /// For each, its non-zeros since it became frequent, minus kMinColumnFrequency for each row.
  std::vector<double> counts;
  /// For each column and then each problem, the mean weighted by the rows' curvatures.
  std::vector<double> means;
};

/// Returns the position in `columns` of each of `frequent`. Those that it lacks are inserted before
/// its last entry, the column count. Throws std::invalid_argument for a column out of range.
[[nodiscard]] std::vector<Index> insert_columns(std::span<const Index> frequent,
                                                std::vector<std::uint32_t>& columns);

/// A few hundred evenly spaced elements of `rows`, or all of them.
[[nodiscard]] std::vector<Index> sample_rows(RowIndices rows);

/// For each column, the change of its entry in FrequentColumns::counts, estimated from a sample.
[[nodiscard]] std::vector<double> compute_count_changes(const Matrix& matrix, RowIndices rows);

}  // namespace swiftmargin::streaming

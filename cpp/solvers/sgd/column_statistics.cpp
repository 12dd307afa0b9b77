#include "solvers/sgd/column_statistics.hpp"

#include "matrix/row_stream.hpp"

namespace swiftmargin::sgd {

ColumnStatistics& ColumnStatistics::operator+=(const ColumnStatistics& other) {
  std::ranges::transform(moments, other.moments, moments.begin(), std::plus{});
  row_count += other.row_count;
  return *this;
}

ColumnStatistics compute_column_statistics(const Matrix& matrix, RowIndices rows,
                                           const Executor& executor) {
  constexpr Index kStride = ColumnStatistics::kMomentCount;
  ColumnStatistics statistics{.moments = AlignedVector<double>(kStride * matrix.n_columns),
                              .row_count = std::ssize(rows)};
  const auto accumulate_rows = [&](Index begin, Index end, double* sums) {
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const auto row = stream.row();
      const auto next_row = stream.row(1);
      for (Index entry = 0; entry < row.size; ++entry) {
        if (!row.kDense && entry < next_row.size) {
          __builtin_prefetch(sums + (kStride * next_row.column(entry)));
        }
        const double value = row.values[entry];
        double* const moments = sums + (kStride * row.column(entry));
        moments[0] += value != 0.0 ? 1.0 : 0.0;
        moments[1] += value;
        moments[2] += value * value;
      }
    });
  };
  executor.sum_vectors(std::ssize(rows), kStride * matrix.estimate_row_work(), statistics.moments,
                       accumulate_rows);
  return statistics;
}

}  // namespace swiftmargin::sgd

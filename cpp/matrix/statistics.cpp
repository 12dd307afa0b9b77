#include "matrix/statistics.hpp"

#include <cmath>

#include "matrix/column_major.hpp"
#include "matrix/compensated.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {
namespace {

/// Below this variance, a standardized column's weight could overflow.
constexpr double kMinVariance = 1e-200;

Pack<4> compute_powers(double weight, double deviation) {
  return {weight, weight * deviation, weight * deviation * deviation, 1.0};
}

/// For each column, the sums over its stored entries of weight (x - center)^k for k = 0, 1, 2, and
/// the number of those entries.
std::vector<Pack<4>> sum_powers(const Matrix& matrix, RowIndices rows,
                                std::span<const double> row_weights,
                                std::span<const double> centers, const Executor& executor) {
  std::vector<Pack<4>> sums(matrix.n_columns, Pack<4>::Zero());
  if (matrix.is_column_major) {
    std::vector<char> is_selected(matrix.n_rows);
    for (const Index row : rows) is_selected[row] = 1;
    column_major::for_each_column(matrix, executor, [&](Index index, const auto& column) {
      for (Index entry = 0; entry < column.size; ++entry) {
        const Index row = column.column(entry);
        if (is_selected[row] == 0) continue;
        sums[index] += compute_powers(row_weights[row], column.values[entry] - centers[index]);
      }
    });
    return sums;
  }
  const auto add_part = [&](Index begin, Index end, double* part) {
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const auto row = stream.row();
      const double weight = row_weights[stream.index()];
      for (Index entry = 0; entry < row.size; ++entry) {
        Pack<4>::Map(part + (4 * row.column(entry))) +=
            compute_powers(weight, row.values[entry] - centers[row.column(entry)]);
      }
    });
  };
  executor.sum_vectors(std::ssize(rows), 4.0 * matrix.estimate_row_work(),
                       {sums.front().data(), 4 * sums.size()}, add_part);
  return sums;
}

}  // namespace

ColumnMoments& ColumnMoments::operator+=(const ColumnMoments& other) {
  if (other.total_weight == 0.0) return *this;
  const double fraction = other.total_weight / (total_weight + other.total_weight);
  for (Index column = 0; column < std::ssize(means); ++column) {
    const double difference = other.means[column] - means[column];
    means[column] += fraction * difference;
    squared_deviations[column] +=
        other.squared_deviations[column] + (total_weight * fraction * difference * difference);
  }
  total_weight += other.total_weight;
  return *this;
}

std::vector<double> ColumnMoments::compute_standardization_weights() const {
  std::vector<double> weights(means.size());
  for (Index column = 0; column < std::ssize(means); ++column) {
    const double variance = squared_deviations[column] / total_weight;
    const double resolution = 16.0 * kUnitRoundoff * means[column];
    weights[column] = variance > std::max(resolution * resolution, kMinVariance) ? variance : 1.0;
  }
  return weights;
}

ColumnMoments compute_column_moments(const Matrix& matrix, RowIndices rows,
                                     std::span<const double> row_weights,
                                     const Executor& executor) {
  ColumnMoments moments{.means = std::vector<double>(matrix.n_columns),
                        .squared_deviations = std::vector<double>(matrix.n_columns)};
  for (const Index row : rows) moments.total_weight += row_weights[row];
  // The second pass is centered on the first one's means, and corrects their rounding error.
  for (int pass = 0; pass < 2 && !rows.empty(); ++pass) {
    const auto sums = sum_powers(matrix, rows, row_weights, moments.means, executor);
    for (Index column = 0; column < matrix.n_columns; ++column) {
      const double center = moments.means[column];
      const bool is_full = sums[column][3] == static_cast<double>(rows.size());
      const double zero_weight =
          is_full ? 0.0 : std::max(moments.total_weight - sums[column][0], 0.0);
      const double deviation = sums[column][1] - (zero_weight * center);
      const double correction = deviation / moments.total_weight;
      moments.means[column] += correction;
      moments.squared_deviations[column] = std::max(
          sums[column][2] + (zero_weight * center * center) - (deviation * correction), 0.0);
    }
  }
  return moments;
}

std::vector<double> compute_scaled_squared_norms(const Matrix& matrix, RowIndices rows,
                                                 std::span<const double> column_scales,
                                                 const Executor& executor) {
  std::vector<double> norms(matrix.n_rows);
  if (matrix.is_column_major) {
    column_major::add_row_squares(matrix, column_scales, norms, executor);
    return norms;
  }
  executor.for_each_chunk(
      std::ssize(rows), matrix.estimate_row_work(), [&](Index begin, Index end) {
        for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
          const auto row = stream.row();
          double sum = 0.0;
#pragma omp simd reduction(+ : sum)
          for (Index entry = 0; entry < row.size; ++entry) {
            sum += column_scales[row.column(entry)] * row.values[entry] * row.values[entry];
          }
          norms[stream.index()] = sum;
        });
      });
  return norms;
}

}  // namespace swiftmargin

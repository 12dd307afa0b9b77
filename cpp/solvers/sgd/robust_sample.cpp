#include "solvers/sgd/robust_sample.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/buffer.hpp"
#include "solvers/sgd/median.hpp"

namespace swiftmargin::sgd {
namespace {

constexpr Index kMedianSampleSize = 17;

// Limits on a row's squared distance from the center, as multiples of its median over the rows.
constexpr double kOutlierRatio = 1e3;
/// Lower, because outliers inflate the standard deviations by which they are divided.
constexpr double kStandardizedOutlierRatio = 5.0;

/// The sums are over the nonzero entries that differ from the center.
struct ColumnDeviations {
  double center;
  double count;
  double exponent_sum;
  double sum_of_squares;
};

/// Calls `action(k, column, value)` for each nonzero of each row `rows[k]`.
template <class Action>
void for_each_nonzero(const Matrix& matrix, RowIndices rows, const Executor& executor,
                      const Action& action) {
  matrix.visit([&](const auto& view) {
    for (Index k = 0; k < std::ssize(rows); ++k) {
      if (k % 256 == 0) executor.check_cancelled();
      const auto row = view.row(rows[k]);
      for (Index entry = 0; entry < row.size; ++entry) {
        if (row.values[entry] != 0) action(k, row.column(entry), double{row.values[entry]});
      }
    }
  });
}

/// Centers each column that is nonzero in most of `rows` at the median of its nonzeros.
void set_centers(const Matrix& matrix, RowIndices rows, std::span<ColumnDeviations> columns,
                 const Executor& executor) {
  std::vector<std::pair<Index, double>> entries;
  for_each_nonzero(matrix, rows, executor,
                   [&](Index, Index column, double value) { entries.emplace_back(column, value); });
  std::ranges::sort(entries);
  for (auto begin = entries.begin(); begin != entries.end();) {
    const Index column = begin->first;
    const auto end = std::find_if(begin, entries.end(),
                                  [&](const auto& entry) { return entry.first != column; });
    if (2 * (end - begin) > std::ssize(rows))
      columns[column].center = begin[(end - begin) / 2].second;
    begin = end;
  }
}

// These two are std::ilogb and std::exp2 for normal numbers, without a library call per entry.
int get_binary_exponent(double value) {
  return static_cast<int>((std::bit_cast<std::uint64_t>(value) >> 52U) & 0x7ffU) - 1023;
}
double get_power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

}  // namespace

std::vector<Index> sample_rows(RowIndices rows, Index count, Index sample_index) {
  if (std::ssize(rows) <= count) return {rows.begin(), rows.end()};
  // Multiples of the golden ratio cover the rows evenly, without aliasing on periodic data.
  std::vector<Index> sample(count);
  for (Index k = 0; k < count; ++k) {
    const double multiple = static_cast<double>((sample_index * count) + k) * std::numbers::phi;
    const double fraction = multiple - std::floor(multiple);
    sample[k] = rows[static_cast<Index>(fraction * static_cast<double>(rows.size()))];
  }
  return sample;
}

std::vector<Index> remove_outlier_rows(const Matrix& matrix, RowIndices rows, bool is_centered,
                                       const Executor& executor) {
  Buffer<ColumnDeviations> columns(matrix.n_columns);
  if (is_centered)
    set_centers(matrix, sample_rows(rows, kMedianSampleSize), columns.span(), executor);
  for_each_nonzero(matrix, rows, executor, [&](Index, Index index, double value) {
    ColumnDeviations& column = columns[index];
    const double deviation = value - column.center;
    if (deviation == 0.0) return;
    column.count += 1.0;
    column.exponent_sum += get_binary_exponent(deviation);
    column.sum_of_squares += deviation * deviation;
  });

  // Each row's squared distance from the center, under three scalings of the columns.
  std::vector<double> robust(rows.size());
  std::vector<double> unscaled(rows.size());
  std::vector<double> standardized(rows.size());
  for_each_nonzero(matrix, rows, executor, [&](Index k, Index index, double value) {
    const ColumnDeviations& column = columns[index];
    const double deviation = value - column.center;
    if (deviation * deviation == 0.0) return;
    const auto exponent = static_cast<int>(column.exponent_sum / column.count);
    const double robust_deviation = deviation * get_power_of_two(-exponent);
    robust[k] += robust_deviation * robust_deviation;
    unscaled[k] += deviation * deviation;
    standardized[k] += deviation * deviation / column.sum_of_squares;
  });

  const double robust_limit = kOutlierRatio * compute_positive_median(robust);
  const double unscaled_limit = kOutlierRatio * compute_positive_median(unscaled);
  const double standardized_limit =
      kStandardizedOutlierRatio * compute_positive_median(standardized);
  std::vector<Index> inliers;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const bool is_outlier = robust[k] > robust_limit &&
                            (unscaled[k] > unscaled_limit || standardized[k] > standardized_limit);
    if (!is_outlier) inliers.push_back(rows[k]);
  }
  return inliers;
}

}  // namespace swiftmargin::sgd

#pragma once

#include <vector>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

// Row samples for estimating column means and variances.
namespace swiftmargin::sgd {

/// Returns `count` evenly spaced entries of `rows`, or all if rows.size() <= `count`. Different
/// values of `sample_index` give different samples.
[[nodiscard]] std::vector<Index> sample_rows(RowIndices rows, Index count, Index sample_index = 0);

/// Returns `rows` without the outliers, a few of which would determine every mean and variance.
///
/// An outlier is about 30 times as far from the column medians (from 0 unless `is_centered`) as the
/// median row, after each column is divided by the geometric mean of its nonzero deviations. A
/// column of large scale therefore neither creates nor hides an outlier. That test alone would
/// also reject ordinary rows of heavy-tailed columns, as in a kernel matrix, so an outlier must
/// also be distant in the original units or after ordinary standardization.
[[nodiscard]] std::vector<Index> remove_outlier_rows(const Matrix& matrix, RowIndices rows,
                                                     bool is_centered, const Executor& executor);

}  // namespace swiftmargin::sgd

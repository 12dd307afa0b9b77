#pragma once

#include "problem/problem.hpp"

namespace swiftmargin::dual_ascent {

inline constexpr Index kMaxBatchSize = 32;

/// How threads divide the rows of an epoch; see RowParallelEpoch.
struct RowSplit {
  int worker_count = 1;
  Index batch_size = 0;  ///< The rows that each worker visits between exchanges.
};

/// Whether an epoch over `row_count` rows amortizes starting threads and copying the weights.
[[nodiscard]] bool should_split_rows(const ProblemSet& problems, Index row_count);

/// The most workers whose concurrent steps do not overshoot together. `augmentation_weight` is the
/// curvature that the intercept adds to every row.
[[nodiscard]] RowSplit choose_row_split(const ProblemSet& problems, double augmentation_weight,
                                        int n_threads);

}  // namespace swiftmargin::dual_ascent

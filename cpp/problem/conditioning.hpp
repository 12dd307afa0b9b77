#pragma once

#include <algorithm>

#include "losses/registry.hpp"
#include "problem/problem.hpp"

namespace swiftmargin {

/// The number of rows for each column.
[[nodiscard]] inline double compute_aspect_ratio(const ProblemSet& problems) {
  return problems.get_shared_summary().row_count / static_cast<double>(problems.matrix().n_columns);
}

/// Whether there are so few rows that they are usually linearly independent by a wide margin.
[[nodiscard]] inline bool is_wide(const ProblemSet& problems) {
  return compute_aspect_ratio(problems) < 0.6;
}

/// The conjugate loss's term in a coordinate's curvature in theta.
[[nodiscard]] inline double estimate_conjugate_curvature(const Loss& loss,
                                                         const DataSummary& data) {
  const LossInfo& info = get_loss_info(loss);
  return info.is_smooth ? data.row_count / (info.typical_curvature * data.total_cost) : 0.0;
}

[[nodiscard]] inline double estimate_conjugate_curvature(const ProblemSet& problems) {
  return estimate_conjugate_curvature(problems.loss(), problems.get_shared_summary());
}

/// The ratio of a mean dual coordinate's curvature from X to that from the conjugate loss. A
/// non-smooth loss counts as the squared hinge.
[[nodiscard]] inline double estimate_condition_number(const ProblemSet& problems) {
  const DataSummary& data = problems.get_shared_summary();
  const double curvature = std::min(get_loss_info(problems.loss()).typical_curvature, 2.0);
  return curvature * data.weighted_squared_norm_sum / data.row_count;
}

}  // namespace swiftmargin

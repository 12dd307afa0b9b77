#pragma once

#include <cstdint>

#include "problem/problem.hpp"

// The local step of consensus ADMM: an epoch of coordinate ascent on one block's duals.
//
// A change v = X' (change of theta) moves the block's copy of the model by M^-1 v, for the block's
// metric M = diag(1 / d) + beta u u'. By the Sherman-Morrison formula,
//
//     M^-1 v = d * v - rank_one_coefficient (d * u) ((d * u) . v).
//
// The copy holds the first term. The second needs only the scalar (d * u) . v, so the cost of a
// step is proportional to the entries of its row. Vectors over columns end with the intercept.
namespace swiftmargin::distributed {

struct InverseMetric {
  std::span<const double> inverse_diagonal;       ///< d
  std::span<const double> row_projections;        ///< (x_i, 1) . (d * u)
  std::span<const double> coordinate_curvatures;  ///< (x_i, 1)' M^-1 (x_i, 1)
  double rank_one_coefficient = 0.0;
};

/// The variables that an epoch updates.
struct LocalIterate {
  std::span<double> duals;  ///< Indexed by row.
  std::span<double> model;  ///< The block's copy, without the rank-one term.
  double projection = 0.0;  ///< The initial (d * u) . v.
};

struct EpochSummary {
  GapSums gap_terms;  ///< Evaluated at the consensus model and the duals before the epoch.
  DualSums duals;     ///< After the epoch.
  double rows_read = 0.0;
};

/// Skips the rows that are inactive at `consensus_model`.
[[nodiscard]] EpochSummary run_admm_epoch(const ProblemSet& problems, Index problem,
                                          const InverseMetric& metric,
                                          std::span<const double> consensus_model,
                                          const LocalIterate& iterate, std::uint64_t seed,
                                          const Executor& executor);

}  // namespace swiftmargin::distributed

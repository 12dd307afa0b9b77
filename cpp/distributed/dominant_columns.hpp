#pragma once

#include <optional>

#include "distributed/remote_data_term.hpp"
#include "problem/duality_gap.hpp"
#include "solvers/dual_ascent/column_preconditioner.hpp"

namespace swiftmargin::distributed {

/// The client's side of dual_ascent::DominantColumns, whose features stay on the blocks.
struct RemoteDominantColumns {
  /// Takes no round unless a block's sample suggests such columns, and otherwise at most two.
  /// Overwrites the curvatures of `term`. The result does not depend on the targets.
  [[nodiscard]] static std::optional<RemoteDominantColumns> find(RemoteDataTerm& term,
                                                                 const ProblemSummary& problem,
                                                                 const Executor& executor);

  /// Solves with the Hessian in these columns and the intercept, at the curvatures of `term`.
  /// Unlike a solve in all columns, it takes no round. Borrows this object and `term`.
  [[nodiscard]] DualityGap::HessianSolver create_hessian_solver(RemoteDataTerm& term,
                                                                const Intercept& intercept) const;

  dual_ascent::DominantColumns basis;
  double remaining_curvature = 0.0;  ///< A mean coordinate's curvature without these columns.
};

}  // namespace swiftmargin::distributed

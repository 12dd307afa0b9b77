#pragma once

#include "solvers/penalized_solver.hpp"

namespace swiftmargin::dual_ascent {

/// The maximum number of problems that share one visit to a row.
inline constexpr int kMaxLanes = 16;

/// Whether several problems can share a visit. A non-smooth loss spends many epochs on a few rows
/// of each class, and a fused row shrinks only when it can in every class. Real targets do not fit
/// float32.
[[nodiscard]] constexpr bool can_fuse(const LossInfo& loss) {
  return loss.is_smooth && loss.target_kind == TargetKind::kBinary;
}

/// The work of one coordinate step for `problem_count` problems at once.
[[nodiscard]] double estimate_visit_work(const ProblemSet& problems, Index problem_count);

/// Each width compiles in a file of its own.
template <int kLanes>
[[nodiscard]] std::unique_ptr<PenalizedSolver> create_dual_solver(const SolverInput& input,
                                                                  const Executor& executor);

/// Dual coordinate ascent, with momentum where the dual's curvature is low.
extern const SolverFactory kDualAscentFactory;

/// Whether dense rows are so correlated that X X' acts as singular, as for kernel features.
[[nodiscard]] bool has_low_numerical_rank(const ProblemSet& problems);

}  // namespace swiftmargin::dual_ascent

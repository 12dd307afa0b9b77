#include "solvers/dual_ascent/factory.hpp"

#include <bit>

#include "losses/registry.hpp"
#include "matrix/column_split.hpp"
#include "problem/conditioning.hpp"
#include "solvers/dual_ascent/block_step.hpp"

namespace swiftmargin::dual_ascent {
namespace {

/// Fused lanes keep their weights in float32, which cannot reach a smaller gap.
constexpr double kMinFusedTol = 1e-6;

/// Eight epochs suffice to solve a well-conditioned problem, or to detect slow convergence.
constexpr double kMinEpochCount = 8.0;
constexpr double kTypicalBlockStepCount = 4.0;

/// A typical condition number of X X' for a nearly square X.
constexpr double kSquareConditionNumber = 400.0;

Index get_max_group_size(const ProblemSet& problems, double tol) {
  const bool is_fused = can_fuse(get_loss_info(problems.loss())) &&
                        problems.targets().is_binary() && tol >= kMinFusedTol;
  return is_fused ? kMaxLanes : 1;
}

/// The narrowest solver that takes `problem_count` problems.
int choose_lane_count(Index problem_count) {
  return problem_count == 1
             ? 1
             : std::max(4, static_cast<int>(std::bit_ceil<std::size_t>(problem_count)));
}

/// The condition number that slows the epochs down; 0 where X X' is well-conditioned.
double estimate_dual_condition_number(const ProblemSet& problems) {
  const double condition_number = estimate_condition_number(problems);
  const bool uses_all_rows = get_loss_info(problems.loss()).has_constant_curvature;
  // X X' is then singular or nearly so; in its null space only l* gives curvature.
  if (compute_aspect_ratio(problems) >= 2.0 ||
      ((uses_all_rows || !is_wide(problems)) && has_low_numerical_rank(problems))) {
    return condition_number;
  }
  // A nearly square X has small singular values, unless shrinking removes rows from it.
  return uses_all_rows && !is_wide(problems) ? std::min(condition_number, kSquareConditionNumber)
                                             : 0.0;
}

double estimate_work(const ProblemSet& problems, Index group_size) {
  const DataSummary& data = problems.get_shared_summary();
  const double condition_number = estimate_dual_condition_number(problems);
  const double epoch_count = kMinEpochCount + (4.0 * std::sqrt(condition_number));
  double work = epoch_count * data.row_count * estimate_visit_work(problems, group_size);
  // Dense epochs are so cheap that block steps dominate a small fit.
  if (condition_number > 1.0 && problems.matrix().is_dense()) {
    work += kTypicalBlockStepCount * compute_min_block_budget(group_size);
  }
  return work / static_cast<double>(group_size);
}

std::unique_ptr<PenalizedSolver> create_solver(const SolverInput& input, const Executor& executor) {
  switch (choose_lane_count(std::ssize(input.problem_indices))) {
    case 1:
      return create_dual_solver<1>(input, executor);
    case 4:
      return create_dual_solver<4>(input, executor);
    case 8:
      return create_dual_solver<8>(input, executor);
    default:
      return create_dual_solver<kMaxLanes>(input, executor);
  }
}

}  // namespace

bool has_low_numerical_rank(const ProblemSet& problems) {
  constexpr double kMinCosine = 0.2;
  // Above this, even the small singular values of X outweigh the curvature of l*.
  constexpr double kMaxConditionNumber = 1e4;
  return problems.matrix().is_dense() && problems.rows().size() > 1 &&
         estimate_condition_number(problems) < kMaxConditionNumber &&
         estimate_row_cosine(problems.data(), problems.rows()) > kMinCosine;
}

double estimate_visit_work(const ProblemSet& problems, Index problem_count) {
  const Matrix& matrix = problems.matrix();
  const double lane_count = choose_lane_count(problem_count);
  const double step_work =
      25.0 + (get_loss_info(problems.loss()).evaluation_work * (25.0 + (9.0 * lane_count)));
  if (problem_count == 1) return step_work + (2.0 * matrix.estimate_row_work());
  const double entry_work =
      (matrix.is_dense() ? 0.6 : 1.4) + (lane_count * (matrix.is_dense() ? 0.05 : 0.1));
  return step_work + (matrix.get_entries_per_row() * entry_work);
}

const SolverFactory kDualAscentFactory{&get_max_group_size, &estimate_work, &create_solver};

}  // namespace swiftmargin::dual_ascent

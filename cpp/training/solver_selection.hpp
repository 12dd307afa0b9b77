#pragma once

#include <limits>
#include <span>
#include <vector>

#include "solvers/penalized_solver.hpp"
#include "training/fit.hpp"

namespace swiftmargin {

/// A solver to run on the problems that earlier stages left stalled.
struct SolverStage {
  const SolverFactory* factory = nullptr;
  double fallback_cost = std::numeric_limits<double>::infinity();  ///< See StoppingCriteria.
};

/// A solver that runs first, on only some of the problems.
struct SpecializedStage {
  SolverStage stage;
  std::vector<Index> problem_indices;
};

/// The solvers for many labels that should run before those of `select_solvers`.
[[nodiscard]] std::vector<SpecializedStage> select_specialized_solvers(
    const ProblemSet& problems, std::span<const Index> indices, const FitOptions& options);

/// The solvers to try, in order, for `problem_count` of the problems.
[[nodiscard]] std::vector<SolverStage> select_solvers(const ProblemSet& problems,
                                                      Index problem_count,
                                                      const FitOptions& options, int n_threads);

/// Divides problems into groups of about equal size, the same number for each thread.
[[nodiscard]] std::vector<std::vector<Index>> group_problems(std::span<const Index> indices,
                                                             Index max_group_size, int n_threads);

}  // namespace swiftmargin

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "solvers/penalized_solver.hpp"

// Many one-vs-rest problems. They share each pass over X, in float32, and each
// is certified in float64 on its positive rows and the negative rows near its margin.
//
// These solvers start from zero. A problem that they cannot solve cheaply ends with a relative gap
// of 1, and falls back to a general solver.
namespace swiftmargin::many_labels {

struct Assignment {
  const SolverFactory* factory = nullptr;
  std::vector<Index> problem_indices{};
};

/// Those of `indices` that each solver is expected to solve faster than the general ones,
/// which would take `general_work` for each problem. Requires binary targets and no L1 term.
[[nodiscard]] std::vector<Assignment> assign_problems(const ProblemSet& problems,
                                                      std::span<const Index> indices, double tol,
                                                      double general_work);

/// With a larger fraction of support rows, the fused dual solver is cheaper than a working set.
[[nodiscard]] double compute_max_support_fraction(const ProblemSet& problems);

[[nodiscard]] double estimate_lbfgs_work(const ProblemSet& problems, Index group_size);

std::unique_ptr<PenalizedSolver> create_working_set_solver(const SolverInput& input,
                                                           const Executor& executor);
std::unique_ptr<PenalizedSolver> create_lbfgs_solver(const SolverInput& input,
                                                     const Executor& executor);

}  // namespace swiftmargin::many_labels

#pragma once

#include "solvers/multiclass_solver.hpp"

namespace swiftmargin::proximal_newton {

/// Proximal Newton on working sets of weights, for a smooth vector loss with an L1 term.
[[nodiscard]] std::unique_ptr<PenalizedSolver> create_multiclass_solver(
    const multiclass::SolverInput& input, const Executor& executor);

}  // namespace swiftmargin::proximal_newton

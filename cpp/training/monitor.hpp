#pragma once

#include "solvers/penalized_solver.hpp"
#include "training/fit.hpp"

namespace swiftmargin {

/// Adapts `options.monitor` to a solver of the problems `indices`. Borrows its arguments.
[[nodiscard]] Monitor create_monitor(const FitOptions& options, PenalizedSolver& solver,
                                     const std::vector<Index>& indices, const Solutions& solutions,
                                     const Executor& executor);

}  // namespace swiftmargin

#pragma once

#include "training/fit.hpp"

namespace swiftmargin {

/// Whether removing the empty columns (common with hashed features) costs less than the solver work
/// that it saves.
[[nodiscard]] bool should_remove_empty_columns(const ProblemSet& problems);

/// `fit_problems` on the columns that have entries. The other weights are optimal at 0, so the
/// objectives and gaps are those of the whole problems.
[[nodiscard]] std::vector<SolverSummary> fit_nonempty_columns(const ProblemSet& problems,
                                                              const Solutions& solutions,
                                                              const FitOptions& options,
                                                              const Executor& executor);

}  // namespace swiftmargin

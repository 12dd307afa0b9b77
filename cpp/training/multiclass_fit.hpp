#pragma once

#include "training/fit.hpp"

namespace swiftmargin {

/// Fits all classes of `problems` jointly, as one problem with a multiclass loss.
[[nodiscard]] SolverSummary fit_multiclass(const ProblemSet& problems, const Solutions& solutions,
                                           const FitOptions& options, const Executor& executor);

/// The largest |v_j| / sqrt(h_j) of any class at the constant model; see critical_cost.hpp.
[[nodiscard]] double find_largest_multiclass_product(const ProblemSet& problems,
                                                     const Executor& executor);

}  // namespace swiftmargin

#pragma once

#include <optional>

#include "problem/duality_gap.hpp"
#include "problem/solutions.hpp"
#include "solvers/driver.hpp"

// The fallback for a small problem on which the float64 solvers stall.
namespace swiftmargin::extended_precision {

/// Whether the penalty is L2, and X is non-zero and small enough for dense lattice reduction.
[[nodiscard]] bool is_supported(const ProblemSet& problems);

/// Solves `problem` in double-double arithmetic, and searches for a float64 model whose gap meets
/// `criteria.tol`, until a limit of `criteria`. If it finds one, it stores it in `solutions` and
/// returns its certificate. Otherwise `solutions` is unchanged. Adds its iterations to `passes`.
[[nodiscard]] std::optional<Certificate> refit_problem(const ProblemSet& problems, Index problem,
                                                       const ProblemSummary& summary,
                                                       const StoppingCriteria& criteria,
                                                       const Solutions& solutions, double& passes,
                                                       const Executor& executor);

}  // namespace swiftmargin::extended_precision

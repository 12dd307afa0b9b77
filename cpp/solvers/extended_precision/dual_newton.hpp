#pragma once

#include <optional>

#include "solvers/driver.hpp"
#include "solvers/extended_precision/dense_problem.hpp"

namespace swiftmargin::extended_precision {

struct DualSolution {
  ExtendedVector duals;  ///< Feasible.
  Vector model;          ///< Rounded to the nearest float64 numbers.
  Vector residuals;      ///< Of the model before that rounding.
};

/// A semismooth Newton method on the optimality conditions, in double-double arithmetic. It has no
/// line search, and returns nothing if it does not converge within the limits of `criteria`. Adds
/// its iterations to `passes`.
[[nodiscard]] std::optional<DualSolution> solve_dual(const DenseProblem& problem,
                                                     const StoppingCriteria& criteria,
                                                     double& passes, const Executor& executor);

}  // namespace swiftmargin::extended_precision

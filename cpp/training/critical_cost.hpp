#pragma once

#include "problem/problem.hpp"

namespace swiftmargin {

/// The largest multiplier of the row costs at which the L1 term keeps all weights and penalized
/// intercepts at 0. Infinite if they are 0 at every multiplier. Takes one pass per problem.
///
/// At the kink of a non-smooth loss the duals are not unique. There the factor may be too small.
[[nodiscard]] double compute_critical_cost_factor(const ProblemSet& problems,
                                                  const Executor& executor);

}  // namespace swiftmargin

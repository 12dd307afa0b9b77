#pragma once

#include "distributed/fit.hpp"

namespace swiftmargin::distributed {

/// Solves the problem of a smooth vector loss whose rows are on a cluster, by Newton's method.
[[nodiscard]] SolverSummary fit_multiclass(Coordinator& coordinator, const ClusterProblem& cluster,
                                           const StoppingCriteria& criteria, const Monitor& monitor,
                                           const Solutions& solutions, const Executor& executor);

}  // namespace swiftmargin::distributed

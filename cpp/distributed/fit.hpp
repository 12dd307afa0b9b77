#pragma once

#include "distributed/coordinator.hpp"
#include "training/fit.hpp"

namespace swiftmargin::distributed {

struct ClusterProblem {
  Loss loss;
  Penalty penalty;
  Index column_count = 0;
  Index block_count = 0;
};

/// `run_solver`, with "block " before the name of the method.
[[nodiscard]] SolverTrace run_block_solver(Solver& solver, const StoppingCriteria& criteria,
                                           const Monitor& monitor, const Executor& executor);

/// The number of float64 values in the largest response of a fit.
[[nodiscard]] Index get_max_message_size(Index column_count);

/// Solves one problem whose rows are on a cluster, and stores its weights and intercept in `model`.
[[nodiscard]] SolverSummary fit_problem(Coordinator& coordinator, const ClusterProblem& problem,
                                        SolverChoice choice, const StoppingCriteria& criteria,
                                        const Monitor& monitor, std::span<double> model,
                                        const Executor& executor);

}  // namespace swiftmargin::distributed

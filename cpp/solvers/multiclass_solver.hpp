#pragma once

#include "problem/multiclass/duality_gap.hpp"
#include "solvers/penalized_solver.hpp"

namespace swiftmargin::multiclass {

/// The arguments of a multiclass solver. The referenced objects must outlive it. Such a solver
/// has one certificate, with index 0.
struct SolverInput {
  const LocalProblem& problem;
  const Solutions& solutions;
  StartKind start = StartKind::kCold;
  StoppingCriteria criteria{};
  double initial_passes = 0.0;  ///< The passes of earlier solvers.
  std::uint64_t seed = 0;
};

/// An algorithm's cost estimate and constructor, for solver selection.
struct SolverFactory {
  /// The expected work of a fit.
  double (*estimate_work)(const LocalProblem& problem);

  std::unique_ptr<PenalizedSolver> (*create_solver)(const SolverInput& input,
                                                    const Executor& executor);
};

}  // namespace swiftmargin::multiclass

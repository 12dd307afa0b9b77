#pragma once

#include "solvers/penalized_solver.hpp"

namespace swiftmargin::proximal_newton {

/// Proximal Newton with working sets: the solver for a penalty with an L1 term.
extern const SolverFactory kProximalNewtonFactory;

}  // namespace swiftmargin::proximal_newton

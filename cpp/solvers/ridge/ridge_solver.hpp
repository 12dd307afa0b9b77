#pragma once

#include "solvers/penalized_solver.hpp"

namespace swiftmargin::ridge {

/// Whether the objective is quadratic, X is dense, and its Gram matrix is small enough to store.
[[nodiscard]] bool is_supported(const ProblemSet& problems);

/// Solves all problems with one Cholesky factorization and matrix products. It ignores a warm
/// start, and reports kStalled where float64 cannot certify the result.
extern const SolverFactory kRidgeFactory;

}  // namespace swiftmargin::ridge

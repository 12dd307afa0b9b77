#pragma once

#include "solvers/multiclass_solver.hpp"

namespace swiftmargin::newton {

/// Newton's method with conjugate gradients, whose products cover all classes at once.
extern const multiclass::SolverFactory kMulticlassFactory;

/// The same from a cold start on any data term of a smooth loss, which it borrows. It stores no
/// duals, and certifies in float64 only.
[[nodiscard]] std::unique_ptr<PenalizedSolver> create_multiclass_solver(
    multiclass::DataTerm& term, const Solutions& solutions, const StoppingCriteria& criteria,
    const Executor& executor);

}  // namespace swiftmargin::newton

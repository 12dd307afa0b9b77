#include "solvers/dual_ascent/dual_solver.hpp"

namespace swiftmargin::dual_ascent {

template std::unique_ptr<PenalizedSolver> create_dual_solver<16>(const SolverInput&,
                                                                 const Executor&);

}  // namespace swiftmargin::dual_ascent

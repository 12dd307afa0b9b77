#pragma once

#include "solvers/multiclass_solver.hpp"

namespace swiftmargin::dual_ascent {

/// Dual block ascent: each step moves the duals of one row, for all classes.
extern const multiclass::SolverFactory kMulticlassFactory;

}  // namespace swiftmargin::dual_ascent

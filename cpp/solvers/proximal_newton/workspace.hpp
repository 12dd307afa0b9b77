#pragma once

#include "solvers/proximal_newton/cholesky_factor.hpp"
#include "solvers/proximal_newton/working_set.hpp"

namespace swiftmargin::proximal_newton {

/// The state that stays valid when only C changes. The fits of a path share it.
struct Workspace {
  Workspace(const ProblemSet& problems, const Executor& executor)
      : rows(problems.rows().begin(), problems.rows().end()),
        working_set(problems, executor),
        scaled_columns(problems.matrix().is_dense(), std::ssize(rows)) {}

  std::vector<Index> rows;
  WorkingSet working_set;
  IncrementalGram gram;
  CholeskyFactor factor;
  CompactMatrix scaled_columns;  ///< The storage of a ColumnHessian.
  Vector model;             ///< The iterate. It is 0 outside the working set, once that is set.
  ColumnScan scan;          ///< The latest one.
  double total_cost = 0.0;  ///< Of the problem that was scanned.
  double expected_sweeps = 4.0;  ///< ColumnHessian sweeps per subproblem.
  Index finished_fit_count = 0;
};

}  // namespace swiftmargin::proximal_newton

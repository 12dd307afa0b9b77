#pragma once

#include <functional>

#include "problem/line_search.hpp"
#include "problem/multiclass/problem.hpp"

namespace swiftmargin::multiclass {

/// A smooth data term as a function of shifts d of the classes' scores.
struct InterceptObjective {
  /// At d, by column: the lower triangle of the sum of c q q', then minus the gradient, then the
  /// loss in the first row. Those of several sets of rows add up.
  std::function<Eigen::MatrixXd(const Eigen::ArrayXd& shifts)> sum_rows;

  /// The derivatives along the line from d by `step`.
  std::function<LineFunction(const Eigen::ArrayXd& shifts, const Eigen::ArrayXd& step)> create_line;
  Index batch_size = 1;  ///< See DataTerm::get_batch_size.
};

/// It borrows its arguments.
[[nodiscard]] InterceptObjective create_intercept_objective(const Problem& problem,
                                                            const LabeledRows& rows,
                                                            const RowValues& scores,
                                                            const Executor& executor);

/// The d that minimizes `objective` plus penalty ||d||^2 / 2, to working precision.
[[nodiscard]] Eigen::ArrayXd find_intercept_shifts(const InterceptObjective& objective,
                                                   Index class_count, double penalty = 0.0);

/// Probabilities near `q` whose duals sum to zero, as free intercepts require.
[[nodiscard]] RowValues balance_duals(const LocalProblem& problem, const RowValues& q,
                                      const Executor& executor);

}  // namespace swiftmargin::multiclass

#pragma once

#include "problem/constant_model.hpp"
#include "problem/row_state.hpp"
#include "solvers/extended_precision/arithmetic.hpp"

namespace swiftmargin::extended_precision {

/// A dense copy of one problem, in terms of residuals r_i = s_i - origin_i.
///
/// The origin is the score that minimizes a regression loss, so a residual keeps its relative
/// precision however small it is. Without such a score the origin is 0.
struct DenseProblem {
  DenseProblem(const ProblemSet& problems, Index problem, const ProblemSummary& problem_summary);

  /// (x_i, 1) . model - offsets[i] for each row, exact before its rounding to float64.
  [[nodiscard]] Vector multiply_exactly(const Vector& model, const ExtendedVector& offsets) const;

  /// Sums the per-row terms of the duality gap and bounds their rounding error.
  /// Requires feasible `duals`.
  [[nodiscard]] GapSums sum_gap_terms(const Vector& model, const ExtendedVector& duals,
                                      const Executor& executor) const;

  /// c_i l(r_i), and the row's Fenchel-Young gap, without error bounds.
  [[nodiscard]] double compute_loss(Index row, double residual) const;
  [[nodiscard]] double compute_row_gap(Index row, double residual, double dual) const;

  ProblemSummary summary;
  RowState rows;           ///< The costs and targets that give each loss from its residual.
  Eigen::MatrixXd matrix;  ///< (x_i, 1) in each row, or (x_i, 0) without an intercept.
  Vector penalty_scales;   ///< Square roots of the penalty weights, columns then intercept.
  ExtendedVector origins;
};

}  // namespace swiftmargin::extended_precision

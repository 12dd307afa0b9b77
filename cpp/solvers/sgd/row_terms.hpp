#pragma once

#include <span>
#include <vector>

#include "matrix/dataset.hpp"
#include "solvers/sgd/preconditioner.hpp"

namespace swiftmargin::sgd {

/// The constants of one row, within one cache line. f_i = weight * loss(score, target).
struct RowTerm {
  double target;  ///< For a classification loss, a target of +-t scales the row by t.
  double weight;
  double squared_norm;     ///< ||(sqrt(D) (x - m), c)||^2, for the preconditioned row.
  double mean_projection;  ///< x . D m
};

/// Sample weights as repeated rows: a row of large weight gets several steps, not one large step.
struct WeightedRows {
  std::vector<Index> indices;   ///< The rows that one pass visits.
  std::vector<double> weights;  ///< Per row of X, the weight of one visit. The mean visit has 1.
};

/// Small integer weights become repeat counts. Requires nonnegative weights, not all zero.
[[nodiscard]] WeightedRows expand_sample_weights(std::span<const double> sample_weights);

/// Returns a term for each row of `data`, with a target of 1.
[[nodiscard]] AlignedVector<RowTerm> compute_row_terms(const Dataset& data,
                                                       std::span<const double> weights,
                                                       const DiagonalPreconditioner& preconditioner,
                                                       const Executor& executor);

}  // namespace swiftmargin::sgd

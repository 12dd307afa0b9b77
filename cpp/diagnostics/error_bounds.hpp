#pragma once

#include <span>
#include <vector>

#include "matrix/dataset.hpp"
#include "parallel/executor.hpp"

// Matrix products with rigorous bounds on their rounding error, for verifying certificates.
namespace swiftmargin::diagnostics {

struct BoundedScores {
  std::vector<double> scores;  ///< x . weights + intercept, for each row x.
  std::vector<double> error_bounds;
};

[[nodiscard]] BoundedScores compute_bounded_scores(const Dataset& data,
                                                   std::span<const double> weights,
                                                   double intercept, const Executor& executor);

/// Returns an upper bound on the norm of the sum of factors[k] x_rows[k].
[[nodiscard]] double bound_combination_norm(const Dataset& data, RowIndices rows,
                                            std::span<const double> factors,
                                            const Executor& executor);

}  // namespace swiftmargin::diagnostics

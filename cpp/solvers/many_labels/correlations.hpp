#pragma once

#include <Eigen/Core>

#include "problem/problem.hpp"

namespace swiftmargin::many_labels {

/// Whether a product with the correlation matrix costs less than a label's share of a pass.
[[nodiscard]] bool uses_correlations(const ProblemSet& problems);

/// The inverse of a typical label's centered Hessian after scaling it to a unit diagonal, from a
/// sample of the rows. Empty unless `uses_correlations`.
[[nodiscard]] Eigen::MatrixXf estimate_inverse_correlations(const ProblemSet& problems,
                                                            const Executor& executor);

}  // namespace swiftmargin::many_labels

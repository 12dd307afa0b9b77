#pragma once

#include "training/fit.hpp"

namespace swiftmargin {

/// The one-class SVM. It minimizes, for row weights c_i and 0 < nu <= 1,
///
///     P(w, b) = ||w||^2 / 2 + sum of c_i (max(0, -x_i . w - b) + nu b),
///
/// and stores w and b in `model`. The minimum is -||w||^2 / 2, which can be 0. So the gap is
/// relative to the larger of |P| and the sum of (nu c_i ||x_i||)^2 / 2.
[[nodiscard]] SolverSummary fit_one_class(const Dataset& data, std::span<const double> row_weights,
                                          double nu, std::span<double> model,
                                          const FitOptions& options, const Executor& executor);

}  // namespace swiftmargin

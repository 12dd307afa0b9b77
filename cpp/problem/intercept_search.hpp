#pragma once

#include <functional>
#include <span>
#include <vector>

#include "problem/sums.hpp"

namespace swiftmargin {

/// A convex function of a shift of the intercept, given by its derivatives.
struct InterceptObjective {
  std::function<std::vector<LineDerivatives>(std::span<const double>)> differentiate;
  bool is_smooth = true;
  double score_scale = 1.0;       ///< The order of magnitude of the scores' range.
  double row_count = 1.0;         ///< For the rounding error of the derivatives.
  std::ptrdiff_t batch_size = 1;  ///< Shifts that `differentiate` evaluates at the cost of one.
};

/// The minimizing shift, to working precision. Where the minimizers form an interval, as they can
/// for a piecewise linear loss, its midpoint: an end point may predict a single class.
[[nodiscard]] double find_intercept_shift(const InterceptObjective& objective);

}  // namespace swiftmargin

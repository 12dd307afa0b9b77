#pragma once

#include <functional>

namespace swiftmargin {

/// The minimizer of a convex function on [lower, upper], by ternary search. It uses only function
/// values, so it is accurate to about the square root of their rounding error.
inline double find_minimizer(const std::function<double(double)>& function, double lower,
                             double upper) {
  for (int iteration = 0; iteration < 100; ++iteration) {
    const double third = (upper - lower) / 3;
    if (function(lower + third) < function(upper - third)) {
      upper -= third;
    } else {
      lower += third;
    }
  }
  return (lower + upper) / 2;
}

}  // namespace swiftmargin

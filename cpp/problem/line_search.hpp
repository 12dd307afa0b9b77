#pragma once

#include <functional>

#include "problem/data_term.hpp"

namespace swiftmargin {

struct LineSearchResult {
  double step_size = 0.0;  ///< 0 if the direction does not descend.
  double decrement =
      0.0;  ///< The decrease that a quadratic model predicts for a step of 1 or more.
};

/// Minimizes the objective along the data term's current direction, to within 5%. `penalty` holds
/// the derivatives of R along it at step size 0. `objective` is about the current objective, which
/// no step can decrease by more.
[[nodiscard]] LineSearchResult search_step_size(DataTerm& term, const LineDerivatives& penalty,
                                                double objective, const Executor& executor);

/// Returns the derivatives of the summed loss at each step size.
using LineFunction = std::function<std::vector<LineDerivatives>(std::span<const double>)>;

/// The same for any loss along a line. See DataTerm::get_batch_size for `batch_size`.
[[nodiscard]] LineSearchResult search_step_size(const LineFunction& differentiate, Index batch_size,
                                                const LineDerivatives& penalty, double objective);

}  // namespace swiftmargin

#pragma once

#include <functional>

#include "problem/line_search.hpp"
#include "problem/multiclass/envelope.hpp"

namespace swiftmargin::multiclass {

/// The work of evaluating the loss of one row.
[[nodiscard]] inline double estimate_loss_work(Index class_count) {
  return 40.0 + (3.0 * static_cast<double>(class_count));
}

/// Sets its second and third arguments to the scores of the row at a position, and to their change
/// in a step of size 1.
using RowLine = std::function<void(Index, Eigen::ArrayXd&, Eigen::ArrayXd&)>;

/// The derivatives of the summed loss at each step size. `envelopes` is null for a smooth loss.
[[nodiscard]] std::vector<LineDerivatives> differentiate_line(
    const Problem& problem, const LabeledRows& rows, const RowEnvelopes* envelopes,
    const RowLine& load_row, std::span<const double> step_sizes, const Executor& executor);

}  // namespace swiftmargin::multiclass

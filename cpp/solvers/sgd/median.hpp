#pragma once

#include <algorithm>
#include <vector>

namespace swiftmargin::sgd {

/// Returns the median of the positive entries of `values`, or 0 if there are none.
[[nodiscard]] inline double compute_positive_median(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !(value > 0.0); });
  if (values.empty()) return 0.0;
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return 0.5 * (*middle + *std::max_element(values.begin(), middle));
}

}  // namespace swiftmargin::sgd

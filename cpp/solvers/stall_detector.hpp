#pragma once

#include <cmath>
#include <limits>

namespace swiftmargin {

/// Tracks when a quantity that a solver minimizes last decreased significantly. A solver has
/// stalled once `time - get_best_time()` exceeds its stall window. Time is in the caller's unit,
/// such as passes or iterations.
class StallDetector {
 public:
  explicit StallDetector(double min_relative_decrease)
      : min_relative_decrease_(min_relative_decrease) {}

  /// Returns whether `value` is below the best value by the minimum relative decrease, and if so
  /// makes it the best value. The first finite value always is; NaN never is.
  bool record(double value, double time) {
    const double threshold = std::isinf(best_value_)
                                 ? best_value_
                                 : best_value_ - (min_relative_decrease_ * std::abs(best_value_));
    if (!(value < threshold)) return false;
    best_value_ = value;
    best_time_ = time;
    return true;
  }

  [[nodiscard]] double get_best_value() const { return best_value_; }
  [[nodiscard]] double get_best_time() const { return best_time_; }

 private:
  double min_relative_decrease_;
  double best_value_ = std::numeric_limits<double>::infinity();
  double best_time_ = 0.0;
};

}  // namespace swiftmargin

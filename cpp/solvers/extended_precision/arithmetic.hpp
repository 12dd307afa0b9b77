#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "matrix/compensated.hpp"

namespace swiftmargin::extended_precision {

/// The unevaluated sum of two float64 numbers, with about 32 significant digits.
struct DoubleDouble {
  double head = 0.0;
  double tail = 0.0;

  DoubleDouble operator-() const { return {-head, -tail}; }
  DoubleDouble& operator+=(DoubleDouble other) {
    add_compensated(head, tail, other.head, other.tail);
    return *this;
  }
  DoubleDouble& operator-=(DoubleDouble other) { return *this += -other; }

  friend DoubleDouble operator+(DoubleDouble left, DoubleDouble right) { return left += right; }
  friend DoubleDouble operator-(DoubleDouble left, DoubleDouble right) { return left -= right; }
  friend DoubleDouble operator*(DoubleDouble left, DoubleDouble right) {
    DoubleDouble product{left.tail * right.head};
    add_compensated_product(product.head, product.tail, left.head, right.head, right.tail);
    return product;
  }
  friend DoubleDouble operator/(DoubleDouble left, DoubleDouble right) {
    const DoubleDouble quotient{left.head / right.head};
    return quotient + DoubleDouble{(left - (quotient * right)).head / right.head};
  }
};

using ExtendedVector = std::vector<DoubleDouble>;

/// The error of compute_log(x) is at most kLogError * (1 + |log x|).
inline constexpr double kLogError = 1e-28;

/// Requires a finite `value` > 0.
[[nodiscard]] inline DoubleDouble compute_log(double value) {
  // log m = 2 (z + z^3 / 3 + ...) for z = (m - 1) / (m + 1), and |z| <= 1/3 for m in [1/2, 1].
  const auto sum_series = [](DoubleDouble m) {
    const DoubleDouble z = (m - DoubleDouble{1.0}) / (m + DoubleDouble{1.0});
    DoubleDouble sum;
    for (int order = 71; order > 0; order -= 2) {
      sum = (sum * z * z) + (DoubleDouble{2.0} / DoubleDouble{static_cast<double>(order)});
    }
    return sum * z;
  };
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return sum_series({mantissa}) - (DoubleDouble{static_cast<double>(exponent)} * sum_series({0.5}));
}

/// A sum that is exact unless a product underflows. See Grow-Expansion in Shewchuk, "Adaptive
/// Precision Floating-Point Arithmetic and Fast Robust Geometric Predicates" (1997).
class ExactSum {
 public:
  /// Bounds the relative error of `round_to_float64`.
  static constexpr double kRoundingError = 4.0 * kUnitRoundoff;

  void add_term(double term) {
    std::size_t count = 0;
    for (const double component : components_) {
      double error = 0.0;
      add_compensated(term, error, component, 0.0);
      if (error != 0.0) components_[count++] = error;
    }
    components_.resize(count);
    components_.push_back(term);
  }

  void add_product(double left, double right) {
    const DoubleDouble product = DoubleDouble{left} * DoubleDouble{right};
    add_term(product.tail);
    add_term(product.head);
  }

  [[nodiscard]] double round_to_float64() const {
    return std::accumulate(components_.begin(), components_.end(), 0.0);
  }

 private:
  std::vector<double> components_;  ///< Nonadjacent, in order of increasing magnitude.
};

}  // namespace swiftmargin::extended_precision

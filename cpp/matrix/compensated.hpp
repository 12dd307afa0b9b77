#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

// Products in double-double arithmetic, in which a number is the unevaluated sum of a head and a
// tail. See Ogita, Rump and Oishi, "Accurate Sum and Dot Product" (2005).
namespace swiftmargin {

inline constexpr double kUnitRoundoff = std::numeric_limits<double>::epsilon() / 2;

/// The relative error bound of a float64 sum of products, against the sum of their magnitudes.
[[nodiscard]] inline double bound_sum_error(double term_count) {
  return 1.01 * (term_count + 4.0) * kUnitRoundoff;
}

/// The same for a sum in double-double arithmetic.
[[nodiscard]] inline double bound_compensated_error(double term_count) {
  return 8.0 * kUnitRoundoff * bound_sum_error(term_count);
}

/// (head, tail) += (addend, addend_tail). The head stays the float64 nearest to the sum.
inline void add_compensated(double& head, double& tail, double addend, double addend_tail) {
  const double sum = head + addend;
  const double rounded_addend = sum - head;
  const double error =
      ((head - (sum - rounded_addend)) + (addend - rounded_addend)) + (tail + addend_tail);
  head = sum + error;
  tail = error - (head - sum);
}

/// (head, tail) += value * (factor, factor_tail)
inline void add_compensated_product(double& head, double& tail, double value, double factor,
                                    double factor_tail) {
  // An explicit fma, so that the compiler cannot contract the product into the sum.
  const double product = std::fma(value, factor, 0.0);
  add_compensated(head, tail, product, std::fma(value, factor, -product) + (value * factor_tail));
}

/// A vector of double-double sums, with the sums of their terms' magnitudes.
struct CompensatedVector {
  explicit CompensatedVector(Index size = 0) : heads(size), tails(size), magnitudes(size) {}

  CompensatedVector& operator+=(const CompensatedVector& other);

  std::vector<double> heads;
  std::vector<double> tails;
  std::vector<double> magnitudes;
};

/// (x_k, 1) . model for each of `rows`.
[[nodiscard]] CompensatedVector multiply_compensated(const Matrix& matrix, RowIndices rows,
                                                     std::span<const double> model,
                                                     const Executor& executor);

/// The sum over k of (factors[k] + factor_tails[k]) (x_k, 1).
[[nodiscard]] CompensatedVector multiply_transposed_compensated(const Matrix& matrix,
                                                                RowIndices rows,
                                                                const double* factors,
                                                                const double* factor_tails,
                                                                const Executor& executor);

}  // namespace swiftmargin

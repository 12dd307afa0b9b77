#include "diagnostics/error_bounds.hpp"

#include <cmath>
#include <limits>

#include "base/allocator.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin::diagnostics {
namespace {

/// Twice the unit roundoff. The factor of 2 covers rounding in the bounds themselves.
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

}  // namespace

BoundedScores compute_bounded_scores(const Dataset& data, std::span<const double> weights,
                                     double intercept, const Executor& executor) {
  const Matrix& matrix = data.matrix();
  BoundedScores result{.scores = std::vector<double>(matrix.n_rows),
                       .error_bounds = std::vector<double>(matrix.n_rows)};
  const auto score_rows = [&](Index begin, Index end) {
    const RowIndices rows = data.all_rows().subspan(begin, end - begin);
    for_each_row(matrix, rows, executor, [&](const auto& stream) {
      result.scores[stream.index()] = stream.dot(weights.data()) + intercept;
      // In any order, the error of a sum of m products is at most m roundoffs times the sum of
      // their absolute values.
      const auto row = stream.row();
      double absolute_sum = std::abs(intercept);
#pragma omp simd reduction(+ : absolute_sum)
      for (Index entry = 0; entry < row.size; ++entry) {
        absolute_sum += std::abs(row.values[entry] * weights[row.column(entry)]);
      }
      result.error_bounds[stream.index()] =
          kEpsilon * static_cast<double>(row.size + 1) * absolute_sum;
    });
  };
  executor.for_each_chunk(matrix.n_rows, 2 * matrix.estimate_row_work(), score_rows);
  return result;
}

double bound_combination_norm(const Dataset& data, RowIndices rows, std::span<const double> factors,
                              const Executor& executor) {
  const Matrix& matrix = data.matrix();
  // A running error bound, accumulated after the last column: adding a row contributes one roundoff
  // of its products and of the updated sums. Unlike the a priori bound, it stays small when rows
  // cancel.
  const auto accumulate_rows = [&](Index begin, Index end, double* sum) {
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const double factor = factors[begin + stream.position()];
      const double updated_norm =
          add_scaled_with_norm(stream.row(), Pack<1>(factor), as_packs(sum))[0];
      const double term_norm = std::abs(factor) * std::sqrt(data.squared_norms()[stream.index()]);
      // The reduction across threads rounds each term at most once per thread.
      sum[matrix.n_columns] += updated_norm + (term_norm * (1 + executor.n_threads()));
    });
  };
  AlignedVector<double> sums(matrix.n_columns + 1);
  executor.sum_vectors(std::ssize(rows), matrix.estimate_row_work(), sums, accumulate_rows);
  const double norm =
      std::sqrt(compute_squared_norm(DenseRow<double>{sums.data(), matrix.n_columns}));
  return norm + (kEpsilon * ((static_cast<double>(sums.size()) * norm) + sums.back()));
}

}  // namespace swiftmargin::diagnostics

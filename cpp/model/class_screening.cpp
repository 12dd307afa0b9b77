#include "model/class_screening.hpp"

#include <cmath>
#include <limits>

#include "matrix/row_kernels.hpp"
#include "model/scoring.hpp"

namespace swiftmargin {
namespace {

constexpr Index kMinScreeningModels = 48;

/// With more columns, the error bound of a float32 score leaves too many rows undecided.
constexpr Index kMaxScreeningColumns = 8192;

/// The index of the score that exceeds all others by more than `margin`, or kUndecided.
Index find_separated_argmax(const float* values, Index count, double margin) {
  const auto scores = Eigen::ArrayXf::Map(values, count);
  if (!std::isfinite(scores.sum() + margin)) return kUndecided;
  // Rounding is monotone, so it keeps every score that reaches the exact threshold.
  const auto threshold = static_cast<float>(scores.maxCoeff() - margin);
  int candidate_count = 0;
  unsigned index_sum = 0;
#pragma omp simd reduction(+ : candidate_count, index_sum)
  for (int index = 0; index < static_cast<int>(count); ++index) {
    const bool is_candidate = values[index] >= threshold;
    candidate_count += static_cast<int>(is_candidate);
    index_sum += is_candidate ? index : 0;
  }
  return candidate_count == 1 ? Index{index_sum} : kUndecided;
}

}  // namespace

bool uses_class_screening(const Matrix& matrix, Index row_count, const Scorer& scorer) {
  return !matrix.is_column_major && uses_block_product(matrix, row_count, scorer) &&
         scorer.count >= kMinScreeningModels && matrix.n_columns <= kMaxScreeningColumns;
}

void screen_classes(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index* classes,
                    const Executor& executor) {
  Eigen::ArrayXd squared_norms = Eigen::ArrayXd::Zero(scorer.count);
  for (Index column = 0; column < matrix.n_columns; ++column) {
    squared_norms +=
        Eigen::ArrayXd::Map(scorer.weights + (column * scorer.count), scorer.count).square();
  }
  // A score's error is at most about (n_columns + 2) u (||x|| ||w|| + |b|) for a unit roundoff u,
  // and a difference's error is at most twice that.
  constexpr double kUnderflowBound = 1e-30;
  const double relative_error =
      1.01 * static_cast<double>(matrix.n_columns + 4) * std::numeric_limits<float>::epsilon();
  const double weight_norm = std::sqrt(squared_norms.maxCoeff()) + kUnderflowBound;
  const double intercept =
      Eigen::ArrayXd::Map(scorer.intercepts, scorer.count).abs().maxCoeff() + kUnderflowBound;
  const auto screen_block = [&](Index begin, Index end, StridedMatrix<float> block) {
    for (Index position = begin; position < end; ++position) {
      const double row_norm = kUnderflowBound + std::sqrt(matrix.visit([&](const auto& view) {
                                return compute_squared_norm(view.row(rows[position]));
                              }));
      classes[position] =
          find_separated_argmax(block.get_row(position - begin), scorer.count,
                                relative_error * ((row_norm * weight_norm) + intercept));
    }
  };
  multiply_blocks_in_float32(matrix, rows, {scorer.weights, scorer.count},
                             {scorer.intercepts, static_cast<std::size_t>(scorer.count)}, executor,
                             screen_block);
}

}  // namespace swiftmargin

#pragma once

#include <vector>

#include "matrix/matrix.hpp"
#include "model/scorer.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

// These functions validate the entries that they read, and throw as check_entries does.

/// Writes `scores`, of shape (rows.size(), count), in C order.
void predict_scores(const Matrix& matrix, RowIndices rows, const Scorer& scorer, double* scores,
                    const Executor& executor);

/// Writes each row's class index without storing the scores: the first argmax or, for a single
/// model, whether the score is positive.
void predict_classes(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index* classes,
                     const Executor& executor);

/// Each row's best models and their scores, of shape (rows.size(), k), in C order.
struct Ranking {
  std::vector<Index> models;
  std::vector<double> scores;
};

/// Orders by decreasing score, and ties by increasing index. Requires 1 <= k <= count.
[[nodiscard]] Ranking predict_top_k(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                                    Index k, const Executor& executor);

/// The CSR structure of the matrix of positive scores.
struct LabelSets {
  std::vector<Index> offsets;
  std::vector<Index> models;
};

[[nodiscard]] LabelSets predict_label_sets(const Matrix& matrix, RowIndices rows,
                                           const Scorer& scorer, const Executor& executor);

}  // namespace swiftmargin

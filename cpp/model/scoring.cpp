#include "model/scoring.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "matrix/column_major.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {
namespace {

/// The number of dense rows that share each load of the weights. Their accumulators must fit in
/// the SIMD registers.
constexpr std::size_t kDenseBatchSize = EIGEN_MAX_ALIGN_BYTES >= 64 ? 8 : 4;

constexpr Index kMinBlockModels = 20;

/// Streamed rows are passed to the consumer once they have this many scores.
constexpr Index kScoresPerBlock = 64;

/// Scores the models [first, first + kWidth) on rows that have the same columns. The summation
/// order does not depend on kRows, and for dense rows is that of `multiply_blocks`, so a row's
/// score is bitwise independent of its batch.
template <int kWidth, class Row, std::size_t kRows>
void score_tile(const std::array<Row, kRows>& rows, const Scorer& scorer, Index first,
                double* scores) {
  using P = Pack<kWidth>;
  std::array<P, kRows> even;
  std::array<P, kRows> odd;
  even.fill(P::Map(scorer.intercepts + first));
  odd.fill(P::Zero());
  const auto add = [&](Index entry, std::array<P, kRows>& sums) __attribute__((always_inline)) {
    const P weights = P::Map(scorer.weights + (rows[0].column(entry) * scorer.count) + first);
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kRows; ++k) {
      sums[k] += static_cast<double>(rows[k].values[entry]) * weights;
    }
  };
  Index entry = 0;
  for (; entry + 1 < rows[0].size; entry += 2) {
    if constexpr (kRows > 1) {
      // The rows that follow in memory are nearly always the next to be scored.
      __builtin_prefetch(rows.back().values + rows[0].size + (entry * Index{kRows}), 0, 2);
    }
    add(entry, even);
    add(entry + 1, Row::kDense ? even : odd);
  }
  if (entry < rows[0].size) add(entry, even);
  for (std::size_t k = 0; k < kRows; ++k) {
    P::Map(scores + (k * scorer.count) + first) = Row::kDense ? even[k] : P(even[k] + odd[k]);
  }
}

/// Scores the models [first, count) in tiles of kWidth. The last tile is the narrowest that covers
/// the remainder, and may overlap the previous tile.
template <int kWidth, class Row, std::size_t kRows>
void score_models(const std::array<Row, kRows>& rows, const Scorer& scorer, double* scores,
                  Index first = 0) {
  for (; first < scorer.count; first += kWidth) {
    if constexpr (kWidth > 2) {
      if (scorer.count < kWidth || scorer.count - first <= kWidth / 2) {
        return score_models<kWidth / 2>(rows, scorer, scores, first);
      }
    }
    score_tile<kWidth>(rows, scorer, std::min(first, scorer.count - kWidth), scores);
  }
}

/// Scores a batch of at most `remaining_count` rows from the stream's position. Returns its size.
template <class Rows>
Index score_batch(const RowStream<Rows>& stream, Index remaining_count, const Scorer& scorer,
                  double* scores) {
  if (scorer.count == 1) {
    scores[0] = stream.dot(scorer.weights) + scorer.intercepts[0];
    return 1;
  }
  if constexpr (Rows::Row::kDense) {
    if (remaining_count >= Index{kDenseBatchSize}) {
      std::array<typename Rows::Row, kDenseBatchSize> rows{};
      for (Index k = 0; k < std::ssize(rows); ++k) rows[k] = stream.row(k);
      score_models<8>(rows, scorer, scores);
      return std::ssize(rows);
    }
  }
  score_models<32>(std::array{stream.row()}, scorer, scores);
  return 1;
}

/// Returns a row with a column index out of range, or -1.
Index score_streamed_rows(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                          const Executor& executor, const BlockConsumer<double>& consume) {
  std::atomic<Index> failed_row{-1};
  const double work =
      matrix.estimate_row_work() * (1.0 + (0.25 * static_cast<double>(scorer.count)));
  executor.for_each_chunk(std::ssize(rows), work, [&](Index begin, Index end) {
    std::vector<double> scores(kScoresPerBlock + (kDenseBatchSize * scorer.count));
    matrix.visit([&](const auto& view) {
      RowStream stream(view, rows.subspan(begin, end - begin), executor);
      Index pending_count = 0;
      while (stream.has_row()) {
        if (!has_valid_columns(stream.row(), matrix.n_columns)) {
          failed_row = stream.index();
          return;
        }
        const Index batch_size = score_batch(stream, end - begin - stream.position(), scorer,
                                             &scores[pending_count * scorer.count]);
        for (Index k = 0; k < batch_size; ++k) stream.advance();
        pending_count += batch_size;
        if (pending_count * scorer.count < kScoresPerBlock && stream.has_row()) continue;
        const Index position = begin + stream.position();
        consume(position - pending_count, position, {scores.data(), scorer.count});
        pending_count = 0;
      }
    });
  });
  return failed_row;
}

void score_with_sparse_weights(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                               const SparseWeights& weights, const Executor& executor,
                               const BlockConsumer<double>& consume) {
  const auto count = static_cast<double>(scorer.count);
  const double work = (matrix.estimate_row_work() * (4.0 + (0.05 * count))) + count;
  executor.for_each_chunk(std::ssize(rows), work, [&](Index begin, Index end) {
    std::vector<double> scores(scorer.count);
    for (Index position = begin; position < end; ++position) {
      std::copy_n(scorer.intercepts, scorer.count, scores.begin());
      // As with dense weights, a single model adds its intercept last.
      const double last_term = scorer.count == 1 ? std::exchange(scores[0], 0.0) : 0.0;
      add_sparse_scores(matrix, rows[position], weights, scores);
      scores[0] += last_term;
      consume(position, position + 1, {scores.data(), scorer.count});
    }
  });
}

/// Requires dense weights and a validated matrix, since it reads only the columns with a weight.
void score_by_column(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                     const Executor& executor, const BlockConsumer<double>& consume) {
  if (scorer.sparse_weights) throw_column_major_error();
  std::vector<double> scores =
      column_major::multiply_models(matrix, rows, scorer.weights, scorer.count, executor);
  for (Index position = 0; position < std::ssize(rows); ++position) {
    double* const values = &scores[position * scorer.count];
    std::transform(values, values + scorer.count, scorer.intercepts, values, std::plus());
  }
  consume(0, std::ssize(rows), {scores.data(), scorer.count});
}

}  // namespace

bool uses_block_product(const Matrix& matrix, Index row_count, const Scorer& scorer) {
  const Index model_count = scorer.count;
  constexpr Index kSmallWeightCount = Index{2} * 1024 * 1024;
  return !scorer.sparse_weights && matrix.is_dense() && model_count >= kMinBlockModels &&
         row_count >= 32 &&
         (row_count >= model_count || model_count * matrix.n_columns <= kSmallWeightCount);
}

void score_rows(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                const Executor& executor, const BlockConsumer<double>& consume) {
  std::atomic<Index> failed_row{-1};
  const BlockConsumer<double> check_and_consume = [&](Index begin, Index end,
                                                      StridedMatrix<double> block) {
    for (Index position = begin; position < end; ++position) {
      // A non-finite entry makes the score non-finite, even with a zero weight.
      const double sum = Eigen::ArrayXd::Map(block.get_row(position - begin), scorer.count).sum();
      if (!std::isfinite(sum)) failed_row = rows[position];
    }
    consume(begin, end, block);
  };
  if (matrix.is_column_major) {
    score_by_column(matrix, rows, scorer, executor, check_and_consume);
  } else if (scorer.sparse_weights) {
    score_with_sparse_weights(matrix, rows, scorer, *scorer.sparse_weights, executor,
                              check_and_consume);
  } else if (uses_block_product(matrix, std::ssize(rows), scorer)) {
    multiply_blocks(matrix, rows, {scorer.weights, scorer.count},
                    {scorer.intercepts, static_cast<std::size_t>(scorer.count)}, executor,
                    check_and_consume);
  } else if (const Index row =
                 score_streamed_rows(matrix, rows, scorer, executor, check_and_consume);
             row >= 0) {
    failed_row = row;
  }
  if (failed_row < 0) return;
  check_entries(matrix);
  throw std::invalid_argument(
      "The score of row " + std::to_string(failed_row) +
      " is not finite. Check coef_ and intercept_ for NaN, infinity or overflow.");
}

}  // namespace swiftmargin

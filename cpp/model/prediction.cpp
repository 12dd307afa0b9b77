#include "model/prediction.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "model/class_screening.hpp"
#include "model/scoring.hpp"

namespace swiftmargin {
namespace {

using Scores = Eigen::Map<Eigen::ArrayXd>;

constexpr Index kMinVectorizedCount = 20;

/// Calls `consume(position, scores)` for each of `rows`.
template <class Consume>
void for_each_scored_row(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                         const Executor& executor, const Consume& consume) {
  score_rows(matrix, rows, scorer, executor,
             [&](Index begin, Index end, StridedMatrix<double> block) {
               for (Index position = begin; position < end; ++position) {
                 consume(position, Scores(block.get_row(position - begin), scorer.count));
               }
             });
}

/// The first index of the maximum. Finding its value first is faster, because that vectorizes.
Index find_argmax(const Scores& scores) {
  const double* const values = scores.data();
  if (scores.size() < kMinVectorizedCount)
    return std::max_element(values, values + scores.size()) - values;
  return std::find(values, values + scores.size() - 1, scores.maxCoeff()) - values;
}

void compute_classes(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index* classes,
                     const Executor& executor) {
  for_each_scored_row(
      matrix, rows, scorer, executor, [&](Index position, const Scores& row_scores) {
        classes[position] =
            scorer.count == 1 ? static_cast<Index>(row_scores[0] > 0.0) : find_argmax(row_scores);
      });
}

/// Writes the indices of the highest scores to `best`, in the order of `predict_top_k`.
void select_top_k(const Scores& scores, std::span<Index> best) {
  const auto is_better = [&](Index first, Index second) {
    return scores[first] > scores[second] || (scores[first] == scores[second] && first < second);
  };
  // A min-heap: best[0] has the lowest of the k highest scores so far.
  std::iota(best.begin(), best.end(), Index{0});
  std::ranges::make_heap(best, is_better);
  constexpr int kBlockSize = 32;
  for (Index begin = std::ssize(best); begin < scores.size(); begin += kBlockSize) {
    const Index end = std::min(begin + kBlockSize, scores.size());
    if (end - begin == kBlockSize &&
        scores.segment<kBlockSize>(begin).maxCoeff() <= scores[best[0]]) {
      continue;
    }
    for (Index model = begin; model < end; ++model) {
      if (!(scores[model] > scores[best[0]])) continue;
      std::ranges::pop_heap(best, is_better);
      best.back() = model;
      std::ranges::push_heap(best, is_better);
    }
  }
  std::ranges::sort_heap(best, is_better);
}

}  // namespace

void predict_scores(const Matrix& matrix, RowIndices rows, const Scorer& scorer, double* scores,
                    const Executor& executor) {
  const auto copy_block = [&](Index begin, Index end, StridedMatrix<double> block) {
    // Rows without padding are copied at once.
    const Index row_count = block.stride == scorer.count ? end - begin : 1;
    for (Index position = begin; position < end; position += row_count) {
      std::copy_n(block.get_row(position - begin), row_count * scorer.count,
                  scores + (position * scorer.count));
    }
  };
  score_rows(matrix, rows, scorer, executor, copy_block);
}

void predict_classes(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index* classes,
                     const Executor& executor) {
  if (!uses_class_screening(matrix, std::ssize(rows), scorer)) {
    compute_classes(matrix, rows, scorer, classes, executor);
    return;
  }
  screen_classes(matrix, rows, scorer, classes, executor);
  std::vector<Index> undecided_rows;
  for (Index position = 0; position < std::ssize(rows); ++position) {
    if (classes[position] == kUndecided) undecided_rows.push_back(rows[position]);
  }
  if (undecided_rows.empty()) return;
  std::vector<Index> exact_classes(undecided_rows.size());
  compute_classes(matrix, undecided_rows, scorer, exact_classes.data(), executor);
  for (Index position = 0, next = 0; position < std::ssize(rows); ++position) {
    if (classes[position] == kUndecided) classes[position] = exact_classes[next++];
  }
}

Ranking predict_top_k(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index k,
                      const Executor& executor) {
  Ranking ranking{std::vector<Index>(rows.size() * k), std::vector<double>(rows.size() * k)};
  const auto consume = [&](Index position, const Scores& scores) {
    const auto best = std::span(ranking.models).subspan(position * k, k);
    select_top_k(scores, best);
    for (Index rank = 0; rank < k; ++rank)
      ranking.scores[(position * k) + rank] = scores[best[rank]];
  };
  for_each_scored_row(matrix, rows, scorer, executor, consume);
  return ranking;
}

LabelSets predict_label_sets(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                             const Executor& executor) {
  std::vector<std::vector<Index>> row_models(rows.size());
  const auto consume = [&](Index position, const Scores& scores) {
    for (Index model = 0; model < scorer.count; ++model) {
      if (scores[model] > 0.0) row_models[position].push_back(model);
    }
  };
  for_each_scored_row(matrix, rows, scorer, executor, consume);
  LabelSets sets{.offsets = {0}, .models = {}};
  for (const std::vector<Index>& models : row_models) {
    sets.models.insert(sets.models.end(), models.begin(), models.end());
    sets.offsets.push_back(std::ssize(sets.models));
  }
  return sets;
}

}  // namespace swiftmargin

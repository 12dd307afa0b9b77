#include "solvers/many_labels/screening.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "matrix/row_stream.hpp"

namespace swiftmargin::many_labels {
namespace {

/// With the norms of the rows and of w below this, no float32 score overflows, and underflow
/// changes none by more than kUnderflowError.
constexpr double kMaxNorm = 1e12;
constexpr double kUnderflowError = 1e-15;
constexpr Index kMaxRowSize = 100'000;

double find_max_row_norm(const ProblemSet& problems) {
  double largest = 0.0;
  for (const Index row : problems.rows())
    largest = std::max(largest, problems.squared_norms()[row]);
  return std::sqrt(largest);
}

/// Keeps the highest scores of a stream. Every row that it drops scores at most the threshold.
class TopRows {
 public:
  void set_min_count(Index count) { min_count_ = count; }

  void add(Index row, float score, float& threshold) {
    entries_.push_back({row, score});
    if (std::ssize(entries_) >= 2 * min_count_) truncate(threshold);
  }

  [[nodiscard]] std::vector<Index> finish(float& threshold) {
    if (std::ssize(entries_) > min_count_) truncate(threshold);
    std::vector<Index> rows(entries_.size());
    std::ranges::transform(entries_, rows.begin(), &ScoredRow::row);
    return rows;
  }

 private:
  struct ScoredRow {
    Index row;
    float score;
  };

  void truncate(float& threshold) {
    std::vector<float> scores(entries_.size());
    std::ranges::transform(entries_, scores.begin(), &ScoredRow::score);
    std::ranges::nth_element(scores, scores.begin() + min_count_, std::greater());
    threshold = scores[min_count_];
    // Rows that tie with the threshold are kept up to the count.
    Index tie_count = std::count(scores.begin(), scores.begin() + min_count_, threshold);
    std::erase_if(entries_, [&](const ScoredRow& entry) {
      return entry.score < threshold || (entry.score == threshold && tie_count-- <= 0);
    });
  }

  std::vector<ScoredRow> entries_;
  Index min_count_ = 0;
};

}  // namespace

Screener::Screener(const ProblemSet& problems)
    : problems_(problems),
      weights_(problems.matrix().n_columns),
      // Epsilon is twice the unit roundoff, which covers the higher-order terms.
      error_per_norm_(static_cast<double>(problems.max_row_size() + 2) *
                      std::numeric_limits<float>::epsilon() * find_max_row_norm(problems)) {}

bool Screener::is_supported(const ProblemSet& problems) {
  const double norm = find_max_row_norm(problems);
  return norm < kMaxNorm && norm > 1.0 / kMaxNorm && problems.max_row_size() <= kMaxRowSize;
}

std::vector<ScreenResult> Screener::screen_rows(std::span<const ScreenQuery> queries,
                                                const Executor& executor) {
  Lanes thresholds = Lanes::Constant(std::numeric_limits<float>::infinity());
  std::array<TopRows, kLanes> top_rows;
  for (int lane = 0; lane < std::ssize(queries); ++lane) {
    const CompactWeights& source = *queries[lane].weights;
    for (std::size_t index = 0; index < source.columns.size(); ++index) {
      weights_[source.columns[index]][lane] = source.values[index];
    }
    thresholds[lane] =
        static_cast<float>(queries[lane].min_score - (error_per_norm_ * source.compute_norm()));
    top_rows[lane].set_min_count(queries[lane].min_count);
  }

  const auto add_candidates = [&](Index row, const Lanes& scores) __attribute__((noinline)) {
    unsigned mask = 0;
#pragma omp simd reduction(| : mask)
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      mask |= static_cast<unsigned>(scores.data()[lane] > thresholds.data()[lane]) << lane;
    }
    for (; mask != 0; mask &= mask - 1) {
      const int lane = __builtin_ctz(mask);
      top_rows[lane].add(row, scores[lane], thresholds[lane]);
    }
  };
  problems_.matrix().visit([&](const auto& view) __attribute__((flatten)) {
    for (RowStream stream(view, problems_.rows(), executor); stream.has_row(); stream.advance()) {
      const Lanes scores = stream.dot(weights_.data());
      if ((scores - thresholds).maxCoeff() > 0.0F) add_candidates(stream.index(), scores);
    }
  });

  std::vector<ScreenResult> results(queries.size());
  for (int lane = 0; lane < std::ssize(queries); ++lane) {
    const CompactWeights& source = *queries[lane].weights;
    for (const Index column : source.columns) weights_[column][lane] = 0.0F;
    results[lane].rows = top_rows[lane].finish(thresholds[lane]);
    const double norm = source.compute_norm();
    results[lane].max_other_score =
        norm < kMaxNorm ? thresholds[lane] + (error_per_norm_ * norm) + kUnderflowError
                        : std::numeric_limits<double>::infinity();
  }
  return results;
}

}  // namespace swiftmargin::many_labels

#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/pack.hpp"
#include "problem/problem.hpp"
#include "solvers/many_labels/label_state.hpp"

namespace swiftmargin::many_labels {

inline constexpr int kLanes = 16;
using Lanes = Pack<kLanes, float>;

/// Selects the rows whose x . w exceeds `min_score`, or at least the `min_count` highest.
struct ScreenQuery {
  const CompactWeights* weights = nullptr;
  double min_score = 0.0;
  Index min_count = 0;
};

struct ScreenResult {
  std::vector<Index> rows;       ///< Increasing.
  double max_other_score = 0.0;  ///< Bounds the exact x . w of every other row.
};

/// Scores all rows for up to kLanes labels in one float32 pass, with a bound on the error.
class Screener {
 public:
  explicit Screener(const ProblemSet& problems);

  /// Whether the rows' norms are in the range that float32 represents.
  [[nodiscard]] static bool is_supported(const ProblemSet& problems);

  [[nodiscard]] std::vector<ScreenResult> screen_rows(std::span<const ScreenQuery> queries,
                                                      const Executor& executor);

 private:
  const ProblemSet& problems_;
  Buffer<Lanes> weights_;  ///< By column; zero between calls.
  double error_per_norm_;  ///< A float32 score's error is at most this times ||w||.
};

}  // namespace swiftmargin::many_labels

#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "problem/problem.hpp"
#include "solvers/many_labels/label_state.hpp"

namespace swiftmargin::many_labels {

/// Sums over the rows of an epoch, each taken before the row's update.
struct EpochSums {
  double objective = 0.0;
  double gap = 0.0;
  double visit_count = 0.0;
  double entry_count = 0.0;
};

/// Dual coordinate ascent on a float32 copy of one label's working set, with its columns
/// renumbered so that the weights stay in the L1 cache. The buffers serve one label at a time.
class Subproblem {
 public:
  explicit Subproblem(const ProblemSet& problems);

  /// Copies the rows, and recomputes the weights from the duals.
  void load(const LabelState& label);

  EpochSums run_epoch(Random& random, bool has_momentum);

  /// Writes the duals, the intercept and the weights.
  void store(LabelState& label) const;

 private:
  struct Row {
    Index begin;
    Index end;
    double target;
    double cost;
    double curvature;  ///< The q of the loss's dual step.
    double dual;
    double last_step;
  };

  template <class Function>
  EpochSums update_rows(const Function& loss, double momentum);

  [[nodiscard]] SparseRow<float, std::int32_t> get_entries(const Row& row) const {
    return {entry_values_.data() + row.begin, entry_columns_.data() + row.begin,
            row.end - row.begin};
  }

  const ProblemSet& problems_;
  Buffer<std::int32_t> local_columns_;  ///< By column; zero between calls.
  std::vector<std::int32_t> columns_;   ///< The inverse. Local column 0 pads the rows.
  std::vector<std::int32_t> entry_columns_;
  std::vector<float> entry_values_;
  std::vector<float> weights_;
  std::vector<Row> rows_;
  std::vector<Index> order_;  ///< The positions of the rows that shrinking has kept.

  // The intercept is multiplier + augmentation * dual_sum. A free one moves the multiplier.
  double multiplier_ = 0.0;
  double augmentation_ = 0.0;
  double dual_sum_ = 0.0;
  double shrinking_threshold_ = 0.0;
};

}  // namespace swiftmargin::many_labels

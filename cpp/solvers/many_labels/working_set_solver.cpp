#include <algorithm>
#include <limits>

#include "solvers/many_labels/factory.hpp"
#include "solvers/many_labels/group_solver.hpp"
#include "solvers/many_labels/subproblem.hpp"

namespace swiftmargin::many_labels {
namespace {

constexpr int kMaxRounds = 30;
constexpr int kMaxEpochsPerRound = 60;

/// The working set includes the rows that are this near the margin.
constexpr double kScreeningMargin = 0.03;

/// Alternates a shared pass, which finds each label's negative rows near or beyond its margin, with
/// dual coordinate ascent on those rows and the positive ones.
class WorkingSetSolver final : public GroupSolver {
 public:
  explicit WorkingSetSolver(const SolverInput& input)
      : GroupSolver(input, "working-set dual", false), subproblem_(problems_), random_(input.seed) {
    // The first pass ranks the rows by their product with a small multiple of the mean positive
    // row (Schultheis and Babbar, 2022).
    for (Label& label : labels_) {
      LabelState direction = label;
      for (WorkingRow& row : direction.rows) {
        row.cost = 1.0;
        row.dual = 1e-3 / static_cast<double>(direction.rows.size());
      }
      subproblem_.load(direction);
      subproblem_.store(direction);
      label.weights = std::move(direction.weights);
    }
  }

 private:
  void advance_labels(std::span<const Index> positions, const Executor& executor) override {
    std::vector<ScreenQuery> queries;
    for (const Index position : positions) queries.push_back(create_query(labels_[position]));
    const std::vector<ScreenResult> results = screener_.screen_rows(queries, executor);
    for (std::size_t lane = 0; lane < positions.size(); ++lane) {
      advance_label(labels_[positions[lane]], results[lane], executor);
    }
  }

  [[nodiscard]] static double count_support(const Label& label) {
    return static_cast<double>(std::ranges::count_if(label.rows, &WorkingRow::is_retained));
  }

  [[nodiscard]] ScreenQuery create_query(const Label& label) const {
    const bool is_first = round_count_ == 0;
    return {
        .weights = &label.weights,
        .min_score = is_first ? -std::numeric_limits<double>::infinity()
                              : -1.0 - label.intercept - kScreeningMargin,
        .min_count = static_cast<Index>(((is_first ? 3.0 : 2.0) * count_support(label)) + 48.0)};
  }

  void advance_label(Label& label, const ScreenResult& screened, const Executor& executor) {
    const DataSummary& data = problems_.get_shared_summary();
    label.passes += 1.0;
    const bool has_all_losses = screened.max_other_score + label.intercept <= -1.0;
    if (has_all_losses && label.estimated_gap <= label.compute_target()) {
      try_certify_label(label, screened, executor);
      if (label.is_finished) return;
    }
    if (round_count_ >= kMaxRounds ||
        count_support(label) > compute_max_support_fraction(problems_) * data.row_count) {
      defer_to_fallback(label);
      return;
    }

    label.rows = merge_rows(label.rows, screened.rows);
    solve_subproblem(label, has_all_losses ? 0.01 : 0.3, executor);
  }

  /// The working set may lack rows, so this stops once the gap has fallen to `gap_ratio` of its
  /// first value, if the epochs have cost as much as the label's share of a pass.
  void solve_subproblem(Label& label, double gap_ratio, const Executor& executor) {
    const DataSummary& data = problems_.get_shared_summary();
    subproblem_.load(label);
    double initial_gap = 0.0;
    double entry_count = 0.0;
    bool is_slow = false;
    for (int epoch = 0; epoch < kMaxEpochsPerRound; ++epoch) {
      executor.check_cancelled();
      // Momentum speeds up the dual, but its oscillation inflates the primal objective.
      const bool has_momentum = is_slow && label.estimated_gap > 4.0 * label.compute_target() &&
                                label.estimated_gap < 2.0 * initial_gap;
      const EpochSums sums = subproblem_.run_epoch(random_, has_momentum);
      if (epoch == 0) initial_gap = sums.gap;
      is_slow |= epoch > 0 && sums.gap > 0.5 * label.estimated_gap;
      label.passes += sums.visit_count / data.row_count;
      label.objective = sums.objective;
      label.estimated_gap = sums.gap;
      entry_count += sums.entry_count;
      if (sums.gap <= label.compute_target()) break;
      if (kLanes * entry_count > data.entry_count && sums.gap <= gap_ratio * initial_gap) break;
    }
    subproblem_.store(label);
  }

  Subproblem subproblem_;
  Random random_;
};

}  // namespace

std::unique_ptr<PenalizedSolver> create_working_set_solver(const SolverInput& input,
                                                           const Executor& /*executor*/) {
  return std::make_unique<WorkingSetSolver>(input);
}

}  // namespace swiftmargin::many_labels

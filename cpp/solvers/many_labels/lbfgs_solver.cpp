#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "problem/conditioning.hpp"
#include "solvers/many_labels/correlations.hpp"
#include "solvers/many_labels/factory.hpp"
#include "solvers/many_labels/gradient_pass.hpp"
#include "solvers/many_labels/group_solver.hpp"
#include "solvers/many_labels/lbfgs.hpp"

namespace swiftmargin::many_labels {
namespace {

/// The preconditioner keeps most problems within this, whatever their scale.
constexpr double kTypicalPassCount = 25.0;

/// A label's rate of convergence is measured over this many passes.
constexpr int kRateInterval = 12;
constexpr int kMaxPassCount = 300;

/// A certificate covers the rows that are this near the margin, since it moves the intercept.
constexpr double kCertificateMargin = 0.01;

/// One label's work in an iteration, if `lane_count` labels share the pass.
double estimate_pass_work(const ProblemSet& problems, Index lane_count) {
  const auto column_count = static_cast<double>(problems.matrix().n_columns);
  const double pass_work =
      problems.get_shared_summary().row_count * GradientPass::estimate_row_work(problems);
  const double correlation_work = uses_correlations(problems) ? 0.2 * column_count : 0.0;
  return (pass_work / static_cast<double>(lane_count)) + 2000.0 +
         (column_count * (20.0 + correlation_work));
}

/// L-BFGS on the primal problem of each label. kLanes labels share each pass over X.
class LbfgsSolver final : public GroupSolver {
 public:
  LbfgsSolver(const SolverInput& input, const Executor& executor)
      : GroupSolver(input, "lbfgs", true),
        pass_(problems_),
        fallback_cost_(input.criteria.fallback_cost),
        column_count_(problems_.matrix().n_columns),
        inverse_correlations_(estimate_inverse_correlations(problems_, executor)),
        gap_records_(labels_.size()) {
    for (Label& label : labels_) {
      label.weights.columns.resize(column_count_);
      std::iota(label.weights.columns.begin(), label.weights.columns.end(), 0);
      label.weights.values.resize(column_count_);
      Eigen::VectorXf start = Eigen::VectorXf::Zero(column_count_ + 1);
      start[column_count_] = static_cast<float>(label.intercept);
      iterations_.emplace_back(std::move(start));
    }
  }

 private:
  void advance_labels(std::span<const Index> positions, const Executor& executor) override {
    std::vector<Index> problem_indices;
    for (int lane = 0; lane < std::ssize(positions); ++lane) {
      problem_indices.push_back(labels_[positions[lane]].problem);
      pass_.set_model(lane, iterations_[positions[lane]].get_trial_point());
    }
    // The curvatures change fast only at first.
    const bool with_curvatures = round_count_ < 2 || round_count_ % 8 == 0;
    pass_.run(problem_indices, with_curvatures, executor);

    std::vector<Label*> ready_labels;
    for (int lane = 0; lane < std::ssize(positions); ++lane) {
      Label& label = labels_[positions[lane]];
      const bool is_accepted =
          update_label(label, iterations_[positions[lane]], lane, with_curvatures);
      if (is_accepted && label.estimated_gap <= label.compute_target() &&
          round_count_ < kMaxPassCount) {
        ready_labels.push_back(&label);
      } else if (should_fall_back(positions[lane], std::ssize(positions))) {
        defer_to_fallback(label);
      }
    }
    certify_labels(ready_labels, executor);
  }

  /// Whether, at its recent rate, the label's share of the remaining passes exceeds the fallback.
  bool should_fall_back(Index position, Index lane_count) {
    const Label& label = labels_[position];
    auto& [best, previous_best] = gap_records_[position];
    best = std::min(best, label.estimated_gap);
    if (round_count_ % kRateInterval != 0) return round_count_ >= kMaxPassCount;
    const double rate = std::log(std::exchange(previous_best, best) / best) / kRateInterval;
    const double pass_count = std::log(std::max(best / label.compute_target(), 2.0)) / rate;
    return !(pass_count * estimate_pass_work(problems_, lane_count) <= fallback_cost_ &&
             round_count_ < kMaxPassCount);
  }

  /// Adds the penalty to the results of the pass. Returns whether the label has a new model.
  bool update_label(Label& label, Lbfgs& iteration, int lane, bool with_curvatures) {
    const Intercept& intercept = problems_.penalty().intercept;
    const Index last = column_count_;
    const Eigen::VectorXf model = iteration.get_trial_point();
    Eigen::VectorXf gradient = pass_.get_sum(GradientPass::kGradient, lane);
    gradient.head(last) += model.head(last);
    gradient[last] = intercept.is_fitted
                         ? gradient[last] + static_cast<float>(intercept.penalty * model[last])
                         : 0.0F;
    const double objective = pass_.get_loss(lane) + problems_.penalty().compute_value(
                                                        model.head(last).norm(), model[last]);
    if (with_curvatures && (round_count_ == 0 || objective <= label.objective)) {
      const Eigen::VectorXf squares = pass_.get_sum(GradientPass::kCurvatureSquares, lane);
      if (round_count_ == 0 || squares.allFinite())
        iteration.set_preconditioner({pass_.get_sum(GradientPass::kCurvatures, lane), squares,
                                      inverse_correlations_, intercept});
    }
    label.passes += 1.0;
    if (!iteration.update(objective, gradient)) return false;

    std::copy_n(model.data(), last, label.weights.values.begin());
    label.intercept = model[last];
    label.objective = objective;
    // Balancing the duals for a free intercept moves X' theta by a multiple of a mean row.
    const DataSummary& data = problems_.get_shared_summary();
    const double intercept_factor = intercept.penalty > 0.0
                                        ? 1.0 / intercept.penalty
                                        : 0.25 * data.weighted_squared_norm_sum / data.total_cost;
    label.estimated_gap = 0.5 * (gradient.head(last).squaredNorm() +
                                 (intercept_factor * gradient[last] * gradient[last]));
    return true;
  }

  void certify_labels(std::span<Label* const> labels, const Executor& executor) {
    if (labels.empty()) return;
    if (!get_loss_info(problems_.loss()).has_sparse_duals) {
      try_certify_on_all_rows(labels, executor);
      return;
    }
    const RowIndices rows = problems_.rows();
    std::vector<ScreenQuery> queries;
    for (const Label* label : labels) {
      queries.push_back(
          {&label->weights, -1.0 - label->intercept - kCertificateMargin, std::ssize(rows)});
    }
    const std::vector<ScreenResult> results = screener_.screen_rows(queries, executor);
    for (std::size_t lane = 0; lane < labels.size(); ++lane) {
      try_certify_label(*labels[lane], results[lane], executor);
    }
  }

  /// A label's lowest estimated gap, now and at the last measurement of its rate.
  struct GapRecord {
    double best = std::numeric_limits<double>::infinity();
    double previous_best = std::numeric_limits<double>::infinity();
  };

  GradientPass pass_;
  double fallback_cost_;
  Index column_count_;
  Eigen::MatrixXf inverse_correlations_;
  std::vector<Lbfgs> iterations_;  ///< One for each label.
  std::vector<GapRecord> gap_records_;
};

}  // namespace

double estimate_lbfgs_work(const ProblemSet& problems, Index group_size) {
  const DataSummary& data = problems.get_shared_summary();
  const double pass_count =
      std::min(6.0 + (3.0 * std::sqrt(estimate_condition_number(problems))), kTypicalPassCount);
  const double certificate_work = (2.0 * data.pass_work) + (40.0 * data.row_count);
  return (pass_count * estimate_pass_work(problems, std::min<Index>(group_size, kLanes))) +
         certificate_work;
}

std::unique_ptr<PenalizedSolver> create_lbfgs_solver(const SolverInput& input,
                                                     const Executor& executor) {
  return std::make_unique<LbfgsSolver>(input, executor);
}

}  // namespace swiftmargin::many_labels

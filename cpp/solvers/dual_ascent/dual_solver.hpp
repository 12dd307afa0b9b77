#pragma once

#include <numeric>
#include <optional>
#include <utility>

#include "solvers/dual_ascent/apcg_cycle.hpp"
#include "solvers/dual_ascent/block_update.hpp"
#include "solvers/dual_ascent/factory.hpp"
#include "solvers/dual_ascent/gap_check.hpp"
#include "solvers/stall_detector.hpp"

namespace swiftmargin::dual_ascent {

/// Alternates coordinate ascent epochs, APCG cycles and gap checks, on kLanes problems at once.
template <int kLanes>
class DualSolver final : public PenalizedSolver {
 public:
  DualSolver(const SolverInput& input, const Executor& executor)
      : solutions_(input.solutions),
        fallback_cost_(input.criteria.fallback_cost),
        has_frequent_columns_(has_frequent_columns(input.problems)),
        state_(input, executor),
        check_(state_, input) {
    progress_.method = "dual";
    progress_.passes = input.initial_passes;
    if (has_frequent_columns_) try_diagonal_term(executor);
  }

  Progress advance(const Executor& executor) override {
    progress_.is_exact = progress_.is_checkpoint = false;
    if (std::exchange(is_planning_deferred_, false)) plan_next_epochs(executor);
    if (const auto plan = std::exchange(planned_cycle_, std::nullopt)) {
      cycle_.emplace(state_, plan->mu, plan->epoch_count);
      progress_.method = "accelerated dual";
    }
    count_visits(static_cast<double>(state_.active_rows.size()), cycle_ ? kApcgWorkRatio : 1.0);
    if (cycle_) {
      cycle_->run_epoch(executor);
      if (cycle_->is_complete()) finish_cycle();
      return progress_;
    }
    // After a check, planning has taken this proximal-point step.
    if (epochs_since_check_ > 0) state_.columns.recenter_diagonal_term(state_.weights, 1.0);
    CoordinateAscentEpoch epoch(state_);
    const LaneSums<P> sums = epoch.run(executor);
    epoch_increase_ = epoch.get_dual_increase();
    ++epochs_since_check_;
    if (is_check_due(sums)) {
      check_gap(false, executor);
      // Planning may change the weights, and the driver may stop at a certified iterate.
      is_planning_deferred_ = progress_.is_exact;
      if (!is_planning_deferred_) plan_next_epochs(executor);
    }
    return progress_;
  }

  Progress evaluate(const Executor& executor) override {
    finish_cycle();
    check_gap(true, executor);
    return progress_;
  }

  [[nodiscard]] StallRule get_stall_rule() const override {
    return {.window = 20.0, .min_objective_decrease = 0.5};
  }

  [[nodiscard]] const Certificate& get_certificate(Index index) const override {
    return check_.get_certificate(static_cast<int>(index));
  }

  void store_solutions(const Executor& executor) const override {
    P scales = P::Ones();
    for (int lane = 0; lane < state_.lane_count; ++lane) {
      const Index problem = state_.problem_indices[lane];
      scales[lane] = get_certificate(lane).weight_scale;
      solutions_.intercepts[problem] = get_certificate(lane).intercept;
      const auto duals = solutions_.get_duals(problem);
      for (Index index = 0; index < std::ssize(duals); ++index) {
        duals[index] = state_.get_cost(state_.rows[index])[lane] * state_.rows[index].dual[lane];
      }
    }
    const Weights& weights = solutions_.weights;
    if (state_.columns.get_dominant()) {
      for (int lane = 0; lane < state_.lane_count; ++lane) {
        weights.store_problem(state_.problem_indices[lane], as_span(state_.get_model(lane)),
                              scales[lane]);
      }
      return;
    }
    const bool is_in_place =
        static_cast<const void*>(state_.weights.data()) == weights.get_contiguous_storage().data();
    if (is_in_place && scales[0] == 1.0) return;
    executor.for_each_chunk(state_.weights.size(), state_.lane_count, [&](Index begin, Index end) {
      for (Index column = begin; column < end; ++column) {
        for (int lane = 0; lane < state_.lane_count; ++lane) {
          weights.set_weight(column, state_.problem_indices[lane],
                             scales[lane] * state_.weights[column][lane]);
        }
      }
    });
  }

 private:
  using P = Pack<kLanes>;

  /// Above this curvature plain epochs win, since an epoch with momentum costs more.
  static constexpr double kMaxApcgCurvature = 0.15;
  /// The moving centers of proximal terms slow plain epochs down.
  static constexpr double kMaxPreconditionedCurvature = 0.25;
  static constexpr double kApcgWorkRatio = 1.4;

  static constexpr double kMinBlockGain = 3.0;  ///< In epochs.

  void count_visits(double visit_count, double work_ratio) {
    progress_.passes += visit_count / static_cast<double>(state_.problems.rows().size());
    work_ += work_ratio * visit_count * estimate_visit_work(state_.problems, kLanes);
  }

  /// A check costs most of an epoch, so it waits until it is likely to succeed or progress is slow.
  [[nodiscard]] bool is_check_due(const LaneSums<P>& sums) {
    const P objective = (sums.loss + (0.5 * state_.squared_weight_norm.max(0.0)))
                            .max(std::numeric_limits<double>::min());
    const double previous_error =
        std::exchange(progress_.error, (sums.fenchel_young_gap / objective).maxCoeff());
    progress_.objective =
        std::accumulate(objective.begin(), objective.begin() + state_.lane_count, 0.0);
    // An epoch measures each row's gap term just before its step, when it is largest, so the true
    // gap is smaller.
    const double ratio = progress_.error / previous_error;
    const double fraction = epochs_since_check_ > 1 ? std::fmin(std::pow(ratio, 0.7), 0.55) : 0.65;
    P predicted_gap = fraction * sums.fenchel_young_gap;
    if (state_.has_free_intercept())
      predicted_gap += 0.5 * state_.typical_squared_norm * state_.dual_sum.square();
    bool is_likely_solved = true;
    for (int lane = 0; lane < state_.lane_count; ++lane) {
      is_likely_solved =
          is_likely_solved &&
          predicted_gap[lane] <= check_.get_gap(lane).compute_target(objective[lane]);
    }
    const bool is_slow = (epochs_since_check_ >= (has_checked_ ? 3 : 4) && !(ratio <= 0.65)) ||
                         (epochs_since_check_ >= 6 && ratio > 0.4);
    return is_likely_solved || is_slow || epochs_since_check_ >= 12 || has_finished_cycle_;
  }

  void check_gap(bool must_certify, const Executor& executor) {
    const double passes = check_.run(must_certify, executor);
    count_visits(passes * static_cast<double>(state_.problems.rows().size()), 0.5);
    progress_.objective = progress_.error = 0.0;
    progress_.meets_target = true;
    for (int lane = 0; lane < state_.lane_count; ++lane) {
      progress_.objective += get_certificate(lane).objective;
      progress_.error = std::max(progress_.error, get_certificate(lane).relative_gap);
      progress_.meets_target = progress_.meets_target && check_.is_solved(lane);
    }
    progress_.is_exact = check_.is_certified();
    progress_.is_checkpoint = has_checked_ = true;
    epochs_since_check_ = 0;
    has_finished_cycle_ = false;
  }

  /// After a check that failed. Low curvature calls for column preconditioning first, then for
  /// block steps while they outdo the epochs, and otherwise for momentum.
  void plan_next_epochs(const Executor& executor) {
    std::vector<int> unsolved_lanes;
    double curvature = 1.0;
    for (int lane = 0; lane < state_.lane_count; ++lane) {
      if (check_.is_solved(lane)) continue;
      unsolved_lanes.push_back(lane);
      curvature = std::fmin(curvature, std::fmax(check_.get_curvature(lane), 1e-12));
    }
    // Moving the centers of proximal terms also changes the scores, which perturbs the measurement.
    if (state_.columns.is_active()) curvature = std::max(curvature, 0.25 * curvature_);
    if (std::exchange(is_curvature_measurable_, true)) curvature_ = curvature;
    const bool is_ill_conditioned =
        curvature_ < (state_.columns.is_active() ? kMaxPreconditionedCurvature : kMaxApcgCurvature);
    check_.select_active_rows(is_ill_conditioned);
    const bool is_slow = !record_progress();
    // Stale products may be what keeps a parallel fit from making progress.
    if (is_slow) {
      state_.column_split = nullptr;
      state_.row_split = {};
    }
    // Every estimate may meet its target, and yet be too close to it to certify.
    const double unsolved_count = std::max(static_cast<double>(unsolved_lanes.size()), 1.0);
    progress_.remaining_work = 0.5 * work_ / unsolved_count;
    update_diagonal_term(unsolved_lanes, executor);
    if (!is_ill_conditioned || state_.active_rows.empty()) return;
    const bool has_new_term = try_diagonal_term(executor);
    const double log_gap_ratio = compute_log_gap_ratio(unsolved_lanes);
    const double predicted_work = kApcgWorkRatio * estimate_epoch_work() * log_gap_ratio /
                                  (std::sqrt(curvature_) * unsolved_count);
    // On dense rows, Newton's subsampled preconditioner does what more block steps would.
    if (has_run_cycle_ && state_.problems.matrix().is_dense() && predicted_work > fallback_cost_) {
      progress_.remaining_work = predicted_work;
      return;
    }
    if (--checks_until_block_step_ < 0) {
      const bool is_effective = run_block_steps(unsolved_lanes, executor);
      slow_block_count_ = is_effective && is_slow ? slow_block_count_ + 1 : 0;
      if (is_effective && slow_block_count_ % 3 != 2) {
        is_curvature_measurable_ = false;
        return;
      }
      check_.update_snapshots(executor);
      count_visits(static_cast<double>(state_.problems.rows().size()), 0.5);
    }
    if (has_new_term) return;
    progress_.remaining_work = std::max(progress_.remaining_work, predicted_work);

    // The measured curvature overestimates the minimum. 2 / sqrt(mu) epochs reduce the gap by about
    // e^3, and a cycle that needs less is shorter.
    const double mu = 0.5 * curvature_;
    const double length = std::clamp(std::sqrt((log_gap_ratio + 0.7) / 3.0), 0.5, 1.3);
    planned_cycle_ = {mu, static_cast<Index>(std::max(3.0, length * 2.0 / std::sqrt(mu)))};
  }

  /// Returns whether the gap or the objective fell substantially below its best value.
  bool record_progress() {
    const bool has_smaller_error = error_detector_.record(progress_.error, progress_.passes);
    return objective_detector_.record(progress_.objective, progress_.passes) || has_smaller_error;
  }

  [[nodiscard]] double estimate_epoch_work() const {
    return static_cast<double>(state_.active_rows.size()) *
           estimate_visit_work(state_.problems, kLanes);
  }

  /// The logarithm of the largest factor by which a gap has yet to fall.
  [[nodiscard]] double compute_log_gap_ratio(std::span<const int> lanes) const {
    double ratio = 1.0;
    for (const int lane : lanes) {
      const Certificate& certificate = get_certificate(lane);
      const DualityGap& gap = check_.get_gap(lane);
      // While the objective is above the constant model's, the target says nothing yet.
      const double target =
          std::max({gap.compute_target(certificate.objective) / certificate.objective,
                    1e-3 * std::min(certificate.relative_gap, gap.get_tol()), 1e-16});
      ratio = std::fmax(ratio, certificate.relative_gap / target);
    }
    return std::log(ratio);
  }

  /// Takes the proximal-point step, and weakens the term if its bias dominates the gap.
  void update_diagonal_term(std::span<const int> lanes, const Executor& executor) {
    const P distance = state_.columns.compute_distance(state_.weights);
    const bool is_too_strong =
        (distance > 0.0).any() && std::ranges::all_of(lanes, [&](int lane) {
          return 0.5 * distance[lane] * distance[lane] > get_certificate(lane).row_gap;
        });
    state_.columns.recenter_diagonal_term(state_.weights, is_too_strong ? 0.25 : 1.0);
    if (!is_too_strong) return;
    state_.update_squared_norms(executor);
    count_visits(static_cast<double>(state_.problems.rows().size()), 0.5);
  }

  /// Returns whether it added the term, which it considers only once.
  bool try_diagonal_term(const Executor& executor) {
    if (std::exchange(has_tried_diagonal_term_, true)) return false;
    const auto row_count = static_cast<double>(state_.problems.rows().size());
    count_visits(row_count, 0.5);
    std::vector<double> norms;
    norms.reserve(state_.active_rows.size());
    for (const Index index : state_.active_rows) norms.push_back(state_.rows[index].squared_norm);
    if (!state_.columns.add_diagonal_term(state_.weights, state_.active_rows, norms,
                                          has_frequent_columns_, executor))
      return false;
    state_.update_squared_norms(executor);
    count_visits(row_count, 0.5);
    return true;
  }

  /// Returns whether they gained more than a few epochs would. If not, the next are postponed.
  bool run_block_steps(std::span<const int> lanes, const Executor& executor) {
    const Matrix& matrix = state_.problems.matrix();
    // The budget grows with the work so far, until all support rows fit and the step is exact.
    const double budget = std::max((2.0 * estimate_epoch_work()) + (0.2 * work_),
                                   compute_min_block_budget(std::ssize(lanes)));
    const Index size = choose_block_size(matrix, budget / static_cast<double>(lanes.size()));
    double block_increase = 0.0;
    double epoch_increase = 0.0;
    for (const int lane : lanes) {
      const auto rows = select_block_rows(
          state_, lane, size, [&](Index index) { return check_.get_dual_change(index, lane); });
      block_increase +=
          apply_block_step(state_, lane, rows, executor) / get_certificate(lane).objective;
      epoch_increase += epoch_increase_[lane] / get_certificate(lane).objective;
      work_ += estimate_block_work(matrix, std::ssize(rows));
    }
    const bool is_effective = block_increase > kMinBlockGain * epoch_increase;
    block_step_interval_ =
        is_effective ? 0 : (2 * block_step_interval_) + (block_increase < epoch_increase ? 1 : 0);
    checks_until_block_step_ = block_step_interval_;
    return is_effective;
  }

  /// A plain epoch follows, since momentum leaves duals near their bounds but never on them.
  void finish_cycle() {
    if (!cycle_) return;
    cycle_->finish();
    cycle_.reset();
    has_finished_cycle_ = has_run_cycle_ = true;
  }

  struct CyclePlan {
    double mu;
    Index epoch_count;
  };

  const Solutions& solutions_;
  double fallback_cost_;
  bool has_frequent_columns_;
  DualState<kLanes> state_;
  GapCheck<kLanes> check_;
  std::optional<CyclePlan> planned_cycle_;  ///< It starts in the next iteration, if there is one.
  std::optional<ApcgCycle<kLanes>> cycle_;
  Progress progress_;
  StallDetector error_detector_{0.1};
  StallDetector objective_detector_{0.5};
  P epoch_increase_ = P::Zero();  ///< The dual objective's increase in the last plain epoch.
  double work_ = 0.0;
  double curvature_ = 1.0;
  bool is_curvature_measurable_ = true;  ///< Whether only epochs have run since the snapshots.
  bool has_tried_diagonal_term_ = false;
  int slow_block_count_ = 0;  ///< Block steps in a row that beat the epochs but not the gap.
  int block_step_interval_ = 0;
  int checks_until_block_step_ = 0;
  int epochs_since_check_ = 0;
  bool is_planning_deferred_ = false;
  bool has_checked_ = false;
  bool has_finished_cycle_ = false;  ///< Since the last check.
  bool has_run_cycle_ = false;
};

template <int kLanes>
std::unique_ptr<PenalizedSolver> create_dual_solver(const SolverInput& input,
                                                    const Executor& executor) {
  return std::make_unique<DualSolver<kLanes>>(input, executor);
}

}  // namespace swiftmargin::dual_ascent

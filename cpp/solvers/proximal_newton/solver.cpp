// Proximal Newton with working sets, as in Blitz (Johnson and Guestrin, 2015).
//
// A round scores all columns in one pass over X, copies the most promising ones, and takes Newton
// steps on that copy. Non-smooth losses and hard margins are handled by an EnvelopeSchedule.
#include <utility>

#include "problem/stored_solution.hpp"
#include "solvers/envelope_schedule.hpp"
#include "solvers/proximal_newton/factory.hpp"
#include "solvers/proximal_newton/iteration.hpp"

namespace swiftmargin::proximal_newton {
namespace {

/// While violated columns are missing from the working set, a round reduces the gap by this factor.
constexpr double kIncompleteGapRatio = 0.1;

/// So does a round that starts above this relative gap, since its steps will violate other columns.
constexpr double kMaxFinalRoundGap = 0.2;

/// An incomplete round also ends with a step that gains this fraction of what the round has gained.
constexpr double kIncompleteDecreaseRatio = 0.1;

/// A round ends after this many passes, since it may be refining the solution on the wrong columns.
constexpr double kMaxRoundPasses = 25.0;
constexpr int kMaxRoundSteps = 30;

class ProximalNewtonSolver final : public PenalizedSolver {
 public:
  ProximalNewtonSolver(const SolverInput& input, std::shared_ptr<Workspace> workspace,
                       const Executor& executor)
      : problems_(input.problems),
        solutions_(input.solutions),
        index_(input.problem_indices.front()),
        problem_(input.summaries[index_]),
        term_(problems_, create_row_state(problems_, index_), problem_.data),
        workspace_(std::move(workspace)),
        gap_(problem_, input.criteria.tol),
        schedule_(problem_),
        passes_(input.initial_passes),
        iteration_(problems_, problem_, term_, *workspace_, input.seed) {
    if (is_resumed()) {
      workspace_->working_set.set_problems(problems_);
      iteration_.recompute_scores(executor);
    } else {
      workspace_->model = select_start(input.start, executor);
    }
    if (const auto envelope = schedule_.get_initial_envelope()) {
      term_.set_envelope(*envelope, executor);
    }
    iteration_.update_duals(executor);
  }

  Progress advance(const Executor& executor) override {
    const bool is_first = !std::exchange(has_started_, true);
    if (is_first && is_resumed()) {
      resume_round(executor);
    } else if (!round_.is_open) {
      if (is_first) scan(executor);
      open_round(executor);
      if (is_first && gap_.is_sufficient(certificate_)) return evaluate(executor);
    }
    take_step(executor);
    const double target =
        std::max(round_.target_gap, 0.8 * gap_.compute_target(certificate_.objective));
    round_.decrease += last_decrease_;
    const bool is_exhausted =
        count_passes() > round_.initial_passes + kMaxRoundPasses ||
        (!round_.is_complete && last_decrease_ < kIncompleteDecreaseRatio * round_.decrease);
    if (!is_at_precision_limit_ && !is_exhausted && ++round_.step_count < kMaxRoundSteps &&
        certificate_.computed_gap > target) {
      return report_progress(false);
    }
    const bool is_stuck = is_at_precision_limit_ && round_.is_complete;
    round_.is_open = false;
    scan(executor);
    return is_stuck || gap_.is_sufficient(certificate_) ? evaluate(executor)
                                                        : report_progress(false);
  }

  Progress evaluate(const Executor& executor) override {
    if (!is_scan_current_) scan(executor);
    const bool seems_solved = is_at_precision_limit_ || gap_.is_sufficient(certificate_);
    // The certificate needs fresh scores. Steps continue from the updated ones, since the rounding
    // error of fresh scores would perturb the duals.
    RowState saved_state = term_.state();
    iteration_.recompute_scores(executor);
    certificate_ = gap_.certify(term_, get_pair(workspace_->scan.pairs), executor);
    if (seems_solved && !gap_.is_sufficient(certificate_)) {
      const auto solve = [&](const Vector& rhs) {
        return iteration_.solve_on_support(rhs, executor);
      };
      const Certificate refined =
          gap_.certify_compensated(term_, iteration_.get_model(), solve, passes_, executor);
      if (refined.relative_gap <= certificate_.relative_gap) certificate_ = refined;
    }
    term_.state() = std::move(saved_state);
    return report_progress(true);
  }

  [[nodiscard]] StallRule get_stall_rule() const override {
    return {.window = schedule_.is_active() ? 40.0 : 12.0, .min_objective_decrease = 1e-9};
  }

  [[nodiscard]] const Certificate& get_certificate(Index /*index*/) const override {
    return certificate_;
  }

  void store_solutions(const Executor& /*executor*/) const override {
    store_solution(solutions_, index_, iteration_.get_model(), certificate_, term_.state());
    ++workspace_->finished_fit_count;
  }

 private:
  /// The steps between two scans.
  struct Round {
    bool is_open = false;
    bool is_complete = false;  ///< Whether the working set has every violated column.
    double target_gap = 0.0;   ///< On the working set, if the fit's own target is not higher.
    double initial_passes = 0.0;
    double decrease = 0.0;  ///< The predicted decrease of the objective.
    int step_count = 0;
  };

  [[nodiscard]] bool is_resumed() const { return workspace_->finished_fit_count > 0; }

  /// Returns the stored model, unless the constant one is better, and sets the scores.
  Vector select_start(StartKind start, const Executor& executor) {
    if (start != StartKind::kCold) {
      Vector model = load_model(problems_, solutions_, index_);
      term_.set_model(model, Precision::kFloat64, executor);
      passes_ += 1.0;
      const double penalty = problem_.penalty.compute_value(as_span(model));
      if (penalty + term_.sum_gap_terms({}, executor).loss < problem_.constant.objective) {
        return model;
      }
    }
    term_.state().scores.setConstant(problem_.constant.intercept);
    return problem_.create_constant_model();
  }

  [[nodiscard]] PrimalDualPair get_pair(std::span<const ColumnPair> columns) const {
    double squared_norm = 0.0;
    for (const ColumnPair& column : columns) squared_norm += column.weight * column.weight;
    return {.weight_norm = std::sqrt(squared_norm),
            .intercept = iteration_.get_model()[problem_.column_count],
            .duals = term_.state().sum_duals(),
            .columns = columns};
  }

  void scan(const Executor& executor) {
    workspace_->scan = scan_columns(problems_, term_.state(), iteration_.get_model(), executor);
    workspace_->total_cost = problem_.data.total_cost;
    passes_ += 1.0;
    is_scan_current_ = true;
    certificate_ = gap_.estimate(term_, get_pair(workspace_->scan.pairs), executor);
  }

  void open_round(const Executor& executor) {
    const auto [is_complete, passes] = workspace_->working_set.update(workspace_->scan, executor);
    passes_ += passes;
    const bool is_final =
        is_complete && (passes == 0.0 || certificate_.relative_gap < kMaxFinalRoundGap);
    round_ = {true, is_complete, is_final ? 0.0 : kIncompleteGapRatio * certificate_.computed_gap,
              count_passes()};
    iteration_.update_gradient(executor);
  }

  /// Opens the first round without a scan. The previous fit's last scan predicts the columns that
  /// will enter, as in the sequential strong rule (Tibshirani et al., 2012).
  void resume_round(const Executor& executor) {
    const double ratio = problem_.data.total_cost / workspace_->total_cost;
    for (ColumnPair& pair : workspace_->scan.pairs) pair.product *= ratio * std::min(ratio, 1.1);
    const auto [is_complete, passes] = workspace_->working_set.update(workspace_->scan, executor);
    passes_ += passes;
    iteration_.update_gradient(executor);
    certificate_ = gap_.estimate(term_, get_pair(iteration_.list_pairs()), executor);
    const bool is_final = is_complete && certificate_.relative_gap < kMaxFinalRoundGap;
    round_ = {true, is_complete, is_final ? 0.0 : kIncompleteGapRatio * certificate_.computed_gap,
              count_passes()};
  }

  [[nodiscard]] EnvelopeState get_envelope_state() const {
    double squared_norm = 0.0;
    double l1_norm = 0.0;
    for (const ColumnPair& column : iteration_.list_pairs()) {
      squared_norm += column.weight * column.weight;
      l1_norm += std::abs(column.weight);
    }
    const double penalty = problem_.penalty.compute_value(
        std::sqrt(squared_norm), iteration_.get_model()[problem_.column_count], l1_norm);
    const EnvelopeSums& sums = iteration_.get_envelope_sums();
    return {term_.state().sum_duals(), term_.state().sum_curvatures(), sums, penalty + sums.loss,
            std::max(certificate_.computed_gap - certificate_.row_gap, last_decrease_)};
  }

  /// Returns whether the envelope is what keeps the gap above its target.
  bool update_envelope(const Executor& executor) {
    const double target = gap_.compute_target(certificate_.objective);
    Certificate estimate = certificate_;
    // Measure the outer loop's progress on the unscaled duals, because scaling adds noise.
    estimate.row_gap =
        schedule_.is_active() ? term_.sum_gap_terms({}, executor).fenchel_young_gap : 0.0;
    const auto envelope = schedule_.update(get_envelope_state(), estimate, target, last_decrease_);
    if (envelope) {
      // After a restart the model is far smaller than the ones whose rounding error the scores
      // hold.
      if (!envelope->is_centered) iteration_.recompute_scores(executor);
      term_.set_envelope(*envelope, executor);
      iteration_.update_duals(executor);
      iteration_.update_gradient(executor);
    }
    return estimate.row_gap > target;
  }

  /// Leaves the gap of the problem on the working set in `certificate_`.
  void take_step(const Executor& executor) {
    is_scan_current_ = false;
    const bool is_limited_by_envelope = update_envelope(executor);
    const double objective =
        schedule_.is_active() ? get_envelope_state().objective : certificate_.objective;
    const double violation = iteration_.get_violation();
    const double target = std::max(round_.target_gap, gap_.compute_target(certificate_.objective));
    last_decrease_ = iteration_.take_step(std::min(0.5 * target / certificate_.computed_gap, 0.5),
                                          objective, executor);
    is_at_precision_limit_ = !is_limited_by_envelope && last_decrease_ <= 1e-13 * objective &&
                             !(iteration_.get_violation() < 0.5 * violation);
    certificate_ = gap_.estimate(term_, get_pair(iteration_.list_pairs()), executor);
  }

  [[nodiscard]] double count_passes() const {
    return passes_ +
           (iteration_.get_entries_read() / (problem_.data.entry_count + problem_.data.row_count));
  }

  [[nodiscard]] Progress report_progress(bool is_exact) const {
    return {.method = "proximal_newton",
            .passes = count_passes(),
            .objective = certificate_.objective,
            .error = certificate_.relative_gap,
            .is_exact = is_exact,
            .meets_target = certificate_.meets_target,
            .is_checkpoint = is_scan_current_};
  }

  const ProblemSet& problems_;
  const Solutions& solutions_;
  Index index_;
  const ProblemSummary& problem_;
  LocalDataTerm term_;
  std::shared_ptr<Workspace> workspace_;
  DualityGap gap_;
  EnvelopeSchedule schedule_;
  double passes_;  ///< Over X itself.
  ProximalNewtonIteration iteration_;

  bool has_started_ = false;
  bool is_scan_current_ = false;
  Round round_;
  Certificate certificate_;
  bool is_at_precision_limit_ = false;  ///< Whether the last step was lost in rounding error.
  double last_decrease_ = std::numeric_limits<double>::infinity();
};

Index get_max_group_size(const ProblemSet& /*problems*/, double /*tol*/) { return 1; }

double estimate_work(const ProblemSet& problems, Index /*group_size*/) {
  return 30.0 * problems.get_shared_summary().pass_work;
}

/// On a path, it continues from the model and the working set of the previous fit.
std::unique_ptr<PenalizedSolver> create_solver(const SolverInput& input, const Executor& executor) {
  // A workspace for each of several problems could take many times the memory of X.
  const bool is_cached = input.path_cache != nullptr && input.problems.size() == 1;
  PathCache temporary_cache;
  auto& workspace = (is_cached ? *input.path_cache : temporary_cache).workspace;
  // A cost that underflows at one C may not at the next, which changes the rows.
  if (!workspace || !std::ranges::equal(workspace->rows, input.problems.rows())) {
    workspace = std::make_shared<Workspace>(input.problems, executor);
  }
  return std::make_unique<ProximalNewtonSolver>(input, workspace, executor);
}

}  // namespace

const SolverFactory kProximalNewtonFactory{&get_max_group_size, &estimate_work, &create_solver};

}  // namespace swiftmargin::proximal_newton

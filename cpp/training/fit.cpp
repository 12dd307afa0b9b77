#include "training/fit.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>

#include "solvers/extended_precision/refit.hpp"
#include "training/monitor.hpp"
#include "training/multiclass_fit.hpp"
#include "training/renumbered_fit.hpp"
#include "training/scheduler.hpp"
#include "training/solution_snapshot.hpp"
#include "training/solver_selection.hpp"

namespace swiftmargin {
namespace {

using Group = std::vector<Index>;

class Fit {
 public:
  Fit(const ProblemSet& problems, const Solutions& solutions, const FitOptions& options,
      const Executor& executor)
      : problems_(problems),
        solutions_(solutions),
        options_(options),
        executor_(executor),
        problem_summaries_(problems.size()),
        results_(problems.size()),
        snapshots_(problems.size()) {}

  std::vector<SolverSummary> run() {
    Group unsolved = solve_trivial_problems();
    const StartKind start = run_specialized_stages(unsolved);
    if (!unsolved.empty()) solve_general_problems(std::move(unsolved), start);
    for (SolverSummary& result : results_) {
      if (result.relative_gap <= options_.criteria.tol) result.stop_reason = StopReason::kConverged;
    }
    return results_;
  }

 private:
  /// Fits the constant models. One with objective 0 is optimal, although its relative gap is
  /// undefined. Returns the other problems.
  Group solve_trivial_problems() {
    const Executor serial = executor_.make_serial();
    const double work =
        problems_.targets().is_binary() ? 2e3 : 10.0 * problems_.get_shared_summary().row_count;
    executor_.for_each_chunk(problems_.size(), work, [&](Index begin, Index end) {
      for (Index problem = begin; problem < end; ++problem) {
        problem_summaries_[problem] = summarize_problem(problems_, problem, serial);
      }
    });
    Group unsolved;
    for (Index problem = 0; problem < problems_.size(); ++problem) {
      const ConstantModel& constant = problem_summaries_[problem].constant;
      if (constant.objective > 0.0) {
        unsolved.push_back(problem);
        continue;
      }
      results_[problem].method = "constant";
      solutions_.intercepts[problem] = constant.intercept;
      if (options_.start == StartKind::kCold) continue;
      solutions_.weights.store_problem(problem, {}, 0.0);
      std::ranges::fill(solutions_.get_duals(problem), 0.0);
    }
    return unsolved;
  }

  /// Runs each specialized solver for half of the remaining time, and removes the problems that
  /// they finish from `unsolved`. Returns the StartKind for the general solvers on the rest.
  StartKind run_specialized_stages(Group& unsolved) {
    StartKind start = options_.start;
    std::vector<bool> is_finished(problems_.size());
    for (const auto& [stage, indices] : select_specialized_solvers(problems_, unsolved, options_)) {
      run_groups(stage, indices, StartKind::kCold, options_.criteria.share_time(2.0));
      for (const Index problem : indices) {
        SolverSummary& result = results_[problem];
        const bool is_timed_out = result.stop_reason == StopReason::kMaxSeconds;
        is_finished[problem] = result.relative_gap < 1.0 && !is_timed_out;
        const bool has_progressed =
            result.objective < problem_summaries_[problem].constant.objective;
        if (!is_finished[problem] && has_progressed) start = StartKind::kSameRows;
        // With a gap of 1, a specialized solver has not certified its objective.
        if (result.relative_gap >= 1.0) result.method.clear();
      }
    }
    std::erase_if(unsolved, [&](Index problem) { return is_finished[problem]; });
    return start;
  }

  void solve_general_problems(Group unsolved, StartKind start) {
    for (const SolverStage& stage :
         select_solvers(problems_, std::ssize(unsolved), options_, executor_.n_threads())) {
      run_stage(stage, unsolved, start);
      std::erase_if(unsolved, [&](Index problem) {
        return results_[problem].stop_reason != StopReason::kStalled;
      });
      start = StartKind::kSameRows;
    }
    for (Index problem = 0; problem < problems_.size(); ++problem) {
      if (const auto& snapshot = snapshots_[problem])
        snapshot->restore_if_better(results_[problem], options_.criteria.tol);
    }
    if (options_.solver == SolverChoice::kAuto && extended_precision::is_supported(problems_)) {
      for (const Index problem : unsolved) refit_stalled_problem(problem);
    }
  }

  void refit_stalled_problem(Index problem) {
    const StoppingCriteria& criteria = options_.criteria;
    SolverSummary& result = results_[problem];
    if (result.relative_gap <= criteria.tol) return;
    const auto certificate =
        extended_precision::refit_problem(problems_, problem, problem_summaries_[problem], criteria,
                                          solutions_, result.passes, executor_);
    if (certificate) {
      result = {"extended_precision", certificate->objective, certificate->relative_gap,
                result.passes};
    } else if (const auto limit = criteria.find_reached_limit(result.passes)) {
      result.stop_reason = *limit;
    }
  }

  /// While time remains overall, resumes the problems that exceeded their group's time limit.
  void run_stage(const SolverStage& stage, Group indices, StartKind start) {
    const StoppingCriteria& overall = options_.criteria;
    while (!indices.empty()) {
      run_groups(stage, indices, start, overall);
      if (overall.get_elapsed_seconds() >= overall.max_seconds) return;
      std::erase_if(indices, [&](Index problem) {
        return results_[problem].stop_reason != StopReason::kMaxSeconds;
      });
      start = StartKind::kSameRows;
    }
  }

  /// Each group gets an equal part of the remaining time, so that all get a usable model.
  void run_groups(const SolverStage& stage, const Group& indices, StartKind start,
                  const StoppingCriteria& overall) {
    const Index max_group_size = stage.factory->get_max_group_size(problems_, overall.tol);
    const auto groups = group_problems(indices, max_group_size, executor_.n_threads());
    std::atomic<Index> pending_count = std::ssize(groups);
    schedule_tasks(std::ssize(groups), executor_, [&](Index index, const Executor& executor) {
      StoppingCriteria criteria = overall.share_time(
          std::ceil(static_cast<double>(pending_count--) / executor_.n_threads()));
      criteria.fallback_cost = stage.fallback_cost;
      solve_group(*stage.factory, groups[index], start, criteria, executor);
    });
  }

  void update_snapshot(Index problem) {
    const SolverSummary& result = results_[problem];
    auto& snapshot = snapshots_[problem];
    if (!result.method.empty() && (!snapshot || result.objective < snapshot->get_objective()))
      snapshot.emplace(solutions_, problem, 1, result);
  }

  void solve_group(const SolverFactory& factory, const Group& group, StartKind start,
                   const StoppingCriteria& criteria, const Executor& executor) {
    const SolverInput input{.problems = problems_,
                            .summaries = problem_summaries_,
                            .problem_indices = group,
                            .solutions = solutions_,
                            .start = start,
                            .criteria = criteria,
                            .initial_passes = results_[group[0]].passes,
                            .seed = options_.seed,
                            .path_cache = options_.path_cache};
    for (const Index problem : group) update_snapshot(problem);
    const auto solver = factory.create_solver(input, executor);
    const Monitor monitor = create_monitor(options_, *solver, group, solutions_, executor);
    const SolverTrace trace = run_solver(*solver, criteria, monitor, executor);
    solver->store_solutions(executor);
    for (Index index = 0; index < std::ssize(group); ++index) {
      results_[group[index]] =
          summarize_solver(solver->get_certificate(index), trace, criteria.tol);
    }
  }

  const ProblemSet& problems_;
  const Solutions& solutions_;
  const FitOptions& options_;
  const Executor& executor_;
  std::vector<ProblemSummary> problem_summaries_;
  std::vector<SolverSummary> results_;
  std::vector<std::optional<SolutionSnapshot>> snapshots_;  ///< The best of the earlier results.
};

}  // namespace

SolverSummary summarize_solver(const Certificate& certificate, const SolverTrace& trace,
                               double tol) {
  const bool is_solved = certificate.meets_target && certificate.relative_gap <= tol;
  const Progress& last = trace.history.back();
  return {.method = is_solved && certificate.weight_scale == 0.0 ? "constant" : last.method,
          .objective = certificate.objective,
          .relative_gap = certificate.relative_gap,
          .passes = last.passes,
          .stop_reason = is_solved ? StopReason::kConverged : trace.stop_reason};
}

std::vector<SolverSummary> fit_problems(const ProblemSet& problems, const Solutions& solutions,
                                        const FitOptions& options, const Executor& executor) {
  if (should_remove_empty_columns(problems))
    return fit_nonempty_columns(problems, solutions, options, executor);
  if (get_loss_info(problems.loss()).target_kind == TargetKind::kMulticlass)
    return {fit_multiclass(problems, solutions, options, executor)};
  return Fit(problems, solutions, options, executor).run();
}

}  // namespace swiftmargin

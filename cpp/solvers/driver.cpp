#include "solvers/driver.hpp"

#include <algorithm>
#include <utility>

#include "solvers/stall_detector.hpp"

namespace swiftmargin {
namespace {

/// Applies a StallRule. Far from the optimum a relative gap stays near 1 and only the objective
/// shows progress; near it, the reverse.
class ProgressMonitor {
 public:
  explicit ProgressMonitor(const StallRule& rule) : objective_(rule.min_objective_decrease) {}

  /// The number of checkpoints since the last one that made progress.
  double count_stalled_checkpoints(const Progress& progress) {
    if (progress.is_checkpoint) {
      ++checkpoint_count_;
      error_.record(progress.error, checkpoint_count_);
      objective_.record(progress.objective, checkpoint_count_);
    }
    return checkpoint_count_ - std::max(error_.get_best_time(), objective_.get_best_time());
  }

 private:
  StallDetector error_{0.1};
  StallDetector objective_;
  double checkpoint_count_ = 0.0;
};

bool has_converged(const Progress& progress, const StoppingCriteria& criteria) {
  return progress.is_exact && progress.error <= criteria.tol && progress.meets_target;
}

std::optional<StopReason> find_stop_reason(const Progress& progress,
                                           const StoppingCriteria& criteria, bool has_stalled) {
  if (has_converged(progress, criteria)) return StopReason::kConverged;
  if (progress.stop) return progress.stop;
  if (const auto limit = criteria.find_reached_limit(progress.passes)) return limit;
  if (has_stalled || progress.remaining_work > criteria.fallback_cost) return StopReason::kStalled;
  return std::nullopt;
}

}  // namespace

SolverTrace run_solver(Solver& solver, const StoppingCriteria& criteria, const Monitor& monitor,
                       const Executor& executor) {
  SolverTrace trace;
  ProgressMonitor progress_monitor(solver.get_stall_rule());
  std::optional<StopReason> stop;
  while (!stop) {
    executor.check_cancelled();
    Progress progress = solver.advance(executor);
    progress.seconds = criteria.get_elapsed_seconds();
    const bool has_stalled =
        progress_monitor.count_stalled_checkpoints(progress) >= solver.get_stall_rule().window;
    stop = find_stop_reason(progress, criteria, has_stalled);
    if (monitor && monitor(progress) && stop != StopReason::kConverged) {
      stop = progress.stop.value_or(StopReason::kCallback);
    }
    if (stop && !progress.is_exact) {
      progress = solver.evaluate(executor);
      progress.seconds = criteria.get_elapsed_seconds();
      stop = has_converged(progress, criteria) ? StopReason::kConverged
                                               : progress.stop.value_or(*stop);
    }
    trace.history.push_back(std::move(progress));
  }
  trace.stop_reason = *stop;
  return trace;
}

}  // namespace swiftmargin

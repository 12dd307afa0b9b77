#include "training/perceptron.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "matrix/products.hpp"
#include "solvers/sgd/perceptron_solver.hpp"
#include "training/scheduler.hpp"

namespace swiftmargin::perceptron {
namespace {

constexpr double kMinRelativeDecrease = 5e-3;

/// A stalled problem is solved again if the variance of its misclassified rows differs from that of
/// the preconditioner by more than this factor.
constexpr double kRetryVarianceRatio = 100.0;
constexpr int kMaxRetries = 3;
constexpr Index kMinRetrySampleSize = 10;

struct Attempt {
  sgd::Solution solution;
  StopReason stop_reason;
  double passes;
};

Attempt run_attempt(const sgd::FiniteSum& objective, const StoppingCriteria& criteria,
                    std::uint64_t seed, const Monitor& monitor, const Executor& executor) {
  const Index row_count = std::ssize(objective.get_rows());
  sgd::SgdOptions options = create_options(objective.get_preconditioner(), row_count, seed);
  options.max_steps = sgd::count_steps(criteria.max_passes, row_count, 1);
  options.steps_per_evaluation = row_count;
  options.use_safeguard = options.keep_best = options.stop_on_error_rate = true;
  options.min_relative_decrease = kMinRelativeDecrease;
  options.loss_scale = 0.5;
  sgd::PerceptronSolver solver(objective, options);
  const SolverTrace trace = run_solver(solver, criteria, monitor, executor);
  return {.solution = solver.get_solution(trace.stop_reason),
          .stop_reason = trace.stop_reason,
          .passes = trace.history.back().passes};
}

/// Returns the misclassified rows, extended by those of lowest margin if they are too few for
/// estimating a variance.
std::vector<Index> select_error_rows(const sgd::FiniteSum& objective, std::span<const double> coef,
                                     const Executor& executor) {
  const RowIndices rows = objective.get_rows();
  std::vector<double> margins(rows.size());
  multiply(objective.get_matrix(), rows, coef.data(), margins.data(), executor);
  const double intercept = objective.has_intercept() ? coef.back() : 0.0;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    margins[k] = (margins[k] + intercept) * objective.get_term(rows[k]).target;
  }
  std::vector<double> lowest(std::min(kMinRetrySampleSize, std::ssize(rows)));
  std::ranges::partial_sort_copy(margins, lowest);
  const double threshold = std::max(lowest.back(), 0.0);
  std::vector<Index> selected;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    if (margins[k] <= threshold) selected.push_back(rows[k]);
  }
  return selected;
}

sgd::SharedPreconditioner estimate_preconditioner(const TrainingData& training, RowIndices rows,
                                                  const Executor& executor) {
  return sgd::estimate_preconditioner(training.data.matrix(), rows, training.fit_intercept, 1,
                                      executor);
}

/// When row norms span orders of magnitude, no center and intercept scale suit all rows, and the
/// solver can stall on separable data. It then starts again with a preconditioner for the rows that
/// it misclassified. Returns the attempt of lowest error rate, with the total passes.
Attempt solve_problem(const TrainingData& training, const sgd::WeightedRows& rows,
                      const ObjectiveFactory& factory, Index problem, StoppingCriteria criteria,
                      std::uint64_t seed, const ProgressCallback& callback,
                      const Executor& executor) {
  double passes = 0.0;
  const Monitor monitor = [&](Progress progress) {
    progress.passes += passes;
    if (callback) callback(progress, problem);
    return false;
  };
  std::optional<sgd::FiniteSum> objective(factory.create_objective(problem));
  std::optional<Attempt> best;
  for (int retry_count = 0;; ++retry_count) {
    Attempt attempt = run_attempt(*objective, criteria, seed, monitor, executor);
    passes += attempt.passes;
    criteria.max_passes -= attempt.passes;
    sgd::SharedPreconditioner next;
    if (attempt.stop_reason == StopReason::kStalled && retry_count < kMaxRetries &&
        criteria.max_passes > 0.0) {
      next = estimate_preconditioner(
          training, select_error_rows(*objective, attempt.solution.coef, executor), executor);
    }
    if (!best || attempt.solution.error < best->solution.error) best = std::move(attempt);
    if (!next) break;
    const double ratio =
        next->mean_squared_norm / objective->get_preconditioner().mean_squared_norm;
    if (std::max(ratio, 1.0 / ratio) <= kRetryVarianceRatio) break;
    objective.emplace(ObjectiveFactory(training, rows, next, executor).create_objective(problem));
  }
  best->passes = passes;
  return *std::move(best);
}

/// Divides the remaining time equally among the problems that one thread has yet to solve, so that
/// time unused by one problem passes to the following ones.
StoppingCriteria allocate_time(const StoppingCriteria& criteria, Index remaining_problem_count,
                               int thread_count) {
  const Index problems_per_thread = ((remaining_problem_count - 1) / thread_count) + 1;
  return criteria.share_time(static_cast<double>(problems_per_thread));
}

}  // namespace

std::vector<FitSummary> fit(const TrainingData& training, const StoppingCriteria& criteria,
                            std::uint64_t seed, const ProgressCallback& callback,
                            const ModelView& model, const Executor& executor) {
  const sgd::WeightedRows rows = sgd::expand_sample_weights(training.sample_weights);
  const ObjectiveFactory factory(
      training, rows, estimate_preconditioner(training, rows.indices, executor), executor);
  const Index problem_count = std::ssize(model.intercepts);
  std::vector<FitSummary> summaries(problem_count);
  schedule_tasks(problem_count, executor, [&](Index problem, const Executor& task_executor) {
    const Attempt result =
        solve_problem(training, rows, factory, problem,
                      allocate_time(criteria, problem_count - problem, executor.n_threads()), seed,
                      callback, task_executor);
    for (Index index = 0; index < std::ssize(result.solution.coef); ++index) {
      model.get_parameter(problem, index) = result.solution.coef[index];
    }
    summaries[problem] = {.stop_reason = result.stop_reason,
                          .error_rate = result.solution.error,
                          .passes = result.passes,
                          .rows_per_pass = std::ssize(rows.indices)};
  });
  return summaries;
}

}  // namespace swiftmargin::perceptron

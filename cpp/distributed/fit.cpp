#include "distributed/fit.hpp"

#include <optional>

#include "distributed/admm_solver.hpp"
#include "solvers/newton/newton_solver.hpp"
#include "training/solution_snapshot.hpp"

namespace swiftmargin::distributed {
namespace {

/// On wider data, sending Gram matrices costs more than the extra rounds of ADMM.
constexpr Index kMaxNewtonFirstColumns = 1024;

/// ADMM falls back to Newton's method once it is expected to need more rounds than this.
constexpr double kFallbackRounds = 600.0;

constexpr const char* kMethodPrefix = "block ";

template <class BlockSolver>
SolverSummary run_stage(BlockSolver& solver, const StoppingCriteria& criteria,
                        const Monitor& monitor, std::span<double> model, const Executor& executor) {
  const SolverTrace trace = run_block_solver(solver, criteria, monitor, executor);
  const Certificate& certificate = solver.get_certificate();
  Vector::Map(model.data(), std::ssize(model)) = certificate.weight_scale * solver.get_model();
  model.back() = certificate.intercept;
  return summarize_solver(certificate, trace, criteria.tol);
}

}  // namespace

SolverTrace run_block_solver(Solver& solver, const StoppingCriteria& criteria,
                             const Monitor& monitor, const Executor& executor) {
  const auto report_progress = [&](Progress progress) {
    progress.method.insert(0, kMethodPrefix);
    return monitor && monitor(progress);
  };
  SolverTrace trace = run_solver(solver, criteria, report_progress, executor);
  trace.history.back().method.insert(0, kMethodPrefix);
  return trace;
}

Index get_max_message_size(Index column_count) {
  const Index size = column_count + 1;
  return column_count <= newton::kMaxStoredColumns ? size * size : 3 * size;
}

SolverSummary fit_problem(Coordinator& coordinator, const ClusterProblem& problem,
                          SolverChoice choice, const StoppingCriteria& criteria,
                          const Monitor& monitor, std::span<double> model,
                          const Executor& executor) {
  RemoteDataTerm term(coordinator, problem.loss, problem.column_count, problem.block_count);
  ProblemSummary summary{
      problem.loss, problem.penalty, problem.column_count, term.get_summary(), {}};
  fit_constant_model(summary, &term, executor);
  if (summary.constant.objective == 0.0) {
    std::ranges::fill(model, 0.0);
    model.back() = summary.constant.intercept;
    return {.method = "constant"};
  }

  SolverSummary result;
  newton::NewtonOptions newton_options{criteria};
  const bool is_automatic = choice == SolverChoice::kAuto;
  const bool needs_admm =
      is_automatic ? problem.column_count > kMaxNewtonFirstColumns : choice == SolverChoice::kDual;
  // With a Gram matrix, Newton's method refines the duals in all columns at no further cost.
  const bool has_gram_matrix = problem.column_count <= newton::kMaxStoredColumns;
  std::optional<RemoteDominantColumns> dominant;
  if (needs_admm || !has_gram_matrix)
    dominant = RemoteDominantColumns::find(term, summary, executor);
  if (dominant && !has_gram_matrix) {
    newton_options.dominant = {dominant->basis.columns,
                               dominant->create_hessian_solver(term, problem.penalty.intercept)};
  }
  bool needs_newton = true;
  if (needs_admm) {
    StoppingCriteria admm_criteria = criteria;
    if (is_automatic) admm_criteria.fallback_cost = kFallbackRounds;
    AdmmSolver solver(coordinator, term, summary, dominant ? &*dominant : nullptr, criteria.tol);
    result = run_stage(solver, admm_criteria, monitor, model, executor);
    needs_newton = is_automatic && result.stop_reason == StopReason::kStalled;
    newton_options.initial_model = Vector::Map(model.data(), std::ssize(model));
    newton_options.initial_passes = result.passes;
  }
  if (needs_newton) {
    newton::NewtonSolver solver(term, summary, std::move(newton_options));
    const Solutions solutions{{model.first(problem.column_count), 1}, model.last(1), {}};
    std::optional<SolutionSnapshot> snapshot;
    if (needs_admm) snapshot.emplace(solutions, 0, 1, result);
    result = run_stage(solver, criteria, monitor, model, executor);
    if (snapshot) snapshot->restore_if_better(result, criteria.tol);
  }
  if (result.relative_gap <= criteria.tol) result.stop_reason = StopReason::kConverged;
  return result;
}

}  // namespace swiftmargin::distributed

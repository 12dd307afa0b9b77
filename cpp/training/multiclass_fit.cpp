#include "training/multiclass_fit.hpp"

#include <numeric>

#include "problem/multiclass/merged_columns.hpp"
#include "solvers/dual_ascent/multiclass_solver.hpp"
#include "solvers/newton/multiclass_solver.hpp"
#include "solvers/proximal_newton/multiclass_solver.hpp"
#include "training/monitor.hpp"
#include "training/solution_snapshot.hpp"

namespace swiftmargin {

SolverSummary fit_multiclass(const ProblemSet& problems, const Solutions& solutions,
                             const FitOptions& options, const Executor& executor) {
  const auto merged =
      multiclass::MergedColumns::try_create(problems, options.criteria.tol, executor);
  multiclass::LocalProblem problem(merged ? merged->problems() : problems,
                                   multiclass::sum_problem_costs(problems));
  problem.merged_columns = merged.get();
  problem.fit_constant_model(executor);
  const double constant_objective = problem.summary.constant.objective;
  if (constant_objective == 0.0) {
    problem.store_model(problem.create_constant_model(), solutions);
    std::ranges::fill(solutions.duals, 0.0);
    return {.method = "constant"};
  }
  std::vector<Index> indices(problems.size());
  std::iota(indices.begin(), indices.end(), Index{0});
  multiclass::SolverInput input{problem,          solutions, options.start,
                                options.criteria, 0.0,       options.seed};
  if (merged) input.criteria.tol *= 0.99;  // The remainder covers the rounding of the merge.
  const auto run_stage = [&](auto* create_solver) {
    const auto solver = create_solver(input, executor);
    const Monitor monitor = create_monitor(options, *solver, indices, solutions, executor);
    const SolverTrace trace = run_solver(*solver, input.criteria, monitor, executor);
    solver->store_solutions(executor);
    return summarize_solver(solver->get_certificate(0), trace, input.criteria.tol);
  };
  const auto run_stages = [&] {
    if (problems.penalty().has_l1_term())
      return run_stage(proximal_newton::create_multiclass_solver);
    const multiclass::SolverFactory& dual = dual_ascent::kMulticlassFactory;
    const multiclass::SolverFactory& newton = newton::kMulticlassFactory;
    if (options.solver == SolverChoice::kDual) return run_stage(dual.create_solver);
    const double newton_work = newton.estimate_work(problem);
    if (options.solver == SolverChoice::kNewton || newton_work <= dual.estimate_work(problem))
      return run_stage(newton.create_solver);
    input.criteria.fallback_cost = newton_work;
    SolverSummary summary = run_stage(dual.create_solver);
    if (summary.stop_reason != StopReason::kStalled) return summary;
    input.start = StartKind::kSameRows;
    input.initial_passes = summary.passes;
    const SolutionSnapshot snapshot(solutions, 0, problems.size(), summary);
    summary = run_stage(newton.create_solver);
    snapshot.restore_if_better(summary, input.criteria.tol);
    return summary;
  };
  SolverSummary summary = run_stages();
  if (merged)
    summary.relative_gap =
        std::min(summary.relative_gap + merged->bound_gap_error(summary.objective), 1.0);
  if (summary.relative_gap > options.criteria.tol) {
    if (summary.stop_reason == StopReason::kConverged) summary.stop_reason = StopReason::kStalled;
    return summary;
  }
  summary.stop_reason = StopReason::kConverged;
  if (!problem.is_smooth() && constant_objective <= summary.objective) {
    // w = 0 can be exactly optimal, and the solver's weights are then noise. The gap still holds.
    problem.store_model(problem.create_constant_model(), solutions);
    summary.objective = constant_objective;
    summary.method = "constant";
  }
  return summary;
}

double find_largest_multiclass_product(const ProblemSet& problems, const Executor& executor) {
  multiclass::LocalProblem problem(problems, multiclass::sum_problem_costs(problems));
  problem.fit_constant_model(executor);
  if (problem.summary.constant.objective == 0.0) return 0.0;
  multiclass::LocalDataTerm term(problem, problem.rows);
  term.set_model(problem.create_constant_model(), Precision::kFloat64, executor);
  term.update_probabilities(executor);
  Vector gradient = Vector::Zero(problem.model_size());
  term.add_gradient(gradient, executor);
  return (problem.as_matrix(gradient).abs().colwise().maxCoeff() *
          problem.inverse_penalties.sqrt().transpose())
      .maxCoeff();
}

}  // namespace swiftmargin

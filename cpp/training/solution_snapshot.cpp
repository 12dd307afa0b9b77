#include "training/solution_snapshot.hpp"

#include <algorithm>
#include <utility>

namespace swiftmargin {

SolutionSnapshot::SolutionSnapshot(const Solutions& solutions, Index first_problem,
                                   Index problem_count, SolverSummary summary)
    : solutions_(solutions), summary_(std::move(summary)) {
  for (Index problem = first_problem; problem < first_problem + problem_count; ++problem) {
    std::vector<double> weights(solutions.weights.column_count());
    solutions.weights.load_problem(problem, weights);
    const auto duals = solutions.get_duals(problem);
    copies_.push_back(
        {problem, std::move(weights), solutions.intercepts[problem], {duals.begin(), duals.end()}});
  }
}

void SolutionSnapshot::restore_if_better(SolverSummary& summary, double tol) const {
  // A smaller difference may be rounding error, and the later gap is usually the tighter.
  const bool is_better = (1.0 + std::max(tol, 1e-6)) * summary_.objective < summary.objective;
  if (!is_better || summary.relative_gap <= tol) return;
  for (const Solution& copy : copies_) {
    solutions_.weights.store_problem(copy.problem, copy.weights, 1.0);
    solutions_.intercepts[copy.problem] = copy.intercept;
    std::ranges::copy(copy.duals, solutions_.get_duals(copy.problem).begin());
  }
  summary.method = summary_.method;
  summary.objective = summary_.objective;
  summary.relative_gap = summary_.relative_gap;
}

}  // namespace swiftmargin

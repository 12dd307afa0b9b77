#pragma once

#include <vector>

#include "training/fit.hpp"

namespace swiftmargin {

/// A copy of a solver's result, taken before another solver continues from it. The objective is not
/// monotone across that switch: Newton's method first minimizes a coarse Moreau envelope.
class SolutionSnapshot {
 public:
  /// Copies the solutions of `problem_count` problems from `first_problem`, which `summary`
  /// describes. Borrows `solutions`.
  SolutionSnapshot(const Solutions& solutions, Index first_problem, Index problem_count,
                   SolverSummary summary);

  [[nodiscard]] double get_objective() const { return summary_.objective; }

  /// Restores the copy if the later result `summary` has not converged, and its objective is higher
  /// by a relative max(tol, 1e-6). `summary` keeps its pass count and stop reason.
  void restore_if_better(SolverSummary& summary, double tol) const;

 private:
  struct Solution {
    Index problem;
    std::vector<double> weights;
    double intercept;
    std::vector<double> duals;
  };

  const Solutions& solutions_;
  SolverSummary summary_;
  std::vector<Solution> copies_;
};

}  // namespace swiftmargin

#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>

#include "problem/duality_gap.hpp"
#include "problem/solutions.hpp"
#include "solvers/driver.hpp"
#include "solvers/path_cache.hpp"

namespace swiftmargin {

/// A solver for one or several problems of a ProblemSet. Its error is the largest relative gap.
class PenalizedSolver : public Solver {
 public:
  /// The certificate of the last exact evaluation. `index` is a position in `problem_indices`.
  [[nodiscard]] virtual const Certificate& get_certificate(Index index) const = 0;

  /// Stores the models that those certificates describe, and their duals.
  virtual void store_solutions(const Executor& executor) const = 0;
};

/// The arguments of a solver's constructor. The referenced objects must outlive the solver.
struct SolverInput {
  const ProblemSet& problems;
  std::span<const ProblemSummary> summaries;  ///< One for each of `problems`.
  std::span<const Index> problem_indices;     ///< The problems to solve.
  const Solutions& solutions;
  StartKind start = StartKind::kCold;
  StoppingCriteria criteria{};
  double initial_passes = 0.0;  ///< The passes of earlier solvers on these problems.
  std::uint64_t seed = 0;
  PathCache* path_cache = nullptr;  ///< Null unless the fit is on a path.
};

/// The group size of a solver that takes all problems at once, and gets all threads.
inline constexpr Index kUnlimitedGroupSize = std::numeric_limits<Index>::max();

/// An algorithm's cost estimates and constructor, for solver selection.
struct SolverFactory {
  /// The maximum number of problems that one solver takes at `tol`.
  Index (*get_max_group_size)(const ProblemSet& problems, double tol);

  /// The expected work of a fit for each problem, in groups of `group_size`.
  double (*estimate_work)(const ProblemSet& problems, Index group_size);

  std::unique_ptr<PenalizedSolver> (*create_solver)(const SolverInput& input,
                                                    const Executor& executor);
};

}  // namespace swiftmargin

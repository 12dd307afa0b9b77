#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "problem/problem.hpp"
#include "problem/solutions.hpp"
#include "solvers/driver.hpp"
#include "solvers/path_cache.hpp"

namespace swiftmargin {

struct Certificate;

enum class SolverChoice : std::uint8_t { kAuto, kDual, kNewton };

/// Returns the weights and the intercept of each problem in turn, as if the fit stopped now.
using ModelReader = std::function<std::vector<double>()>;

struct FitOptions {
  SolverChoice solver = SolverChoice::kAuto;
  StartKind start = StartKind::kCold;
  std::uint64_t seed = 0;
  StoppingCriteria criteria{};  ///< `max_seconds` is shared among the problems.

  /// A Monitor that also receives the problems' indices, and a reader of their models that is valid
  /// during the call. Any thread may call it. May be empty.
  std::function<bool(const Progress&, const std::vector<Index>&, const ModelReader&)> monitor{};

  PathCache* path_cache = nullptr;
};

/// How the fit of one problem ended.
struct SolverSummary {
  std::string method;
  double objective = 0.0;
  double relative_gap = 0.0;
  double passes = 0.0;
  /// kConverged if and only if `relative_gap` <= tol.
  StopReason stop_reason = StopReason::kConverged;
};

[[nodiscard]] SolverSummary summarize_solver(const Certificate& certificate,
                                             const SolverTrace& trace, double tol);

/// Solves every problem. A multiclass loss couples them into one problem, with one summary.
/// Solver selection uses operation counts and never elapsed time, so it is reproducible.
[[nodiscard]] std::vector<SolverSummary> fit_problems(const ProblemSet& problems,
                                                      const Solutions& solutions,
                                                      const FitOptions& options,
                                                      const Executor& executor);

}  // namespace swiftmargin

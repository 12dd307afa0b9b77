#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "solvers/solver.hpp"

namespace swiftmargin {

struct StoppingCriteria {
  double tol = 0.0;
  double max_passes = std::numeric_limits<double>::infinity();
  double max_seconds = std::numeric_limits<double>::infinity();
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  /// The work that another solver would take. Stop with kStalled once more than that remains.
  double fallback_cost = std::numeric_limits<double>::infinity();

  [[nodiscard]] double get_elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  [[nodiscard]] std::optional<StopReason> find_reached_limit(double passes) const {
    if (passes >= max_passes) return StopReason::kMaxPasses;
    if (get_elapsed_seconds() >= max_seconds) return StopReason::kMaxSeconds;
    return std::nullopt;
  }

  /// These criteria with 1 / `share_count` of the remaining time.
  [[nodiscard]] StoppingCriteria share_time(double share_count) const {
    StoppingCriteria share = *this;
    const double now = get_elapsed_seconds();
    share.max_seconds = now + ((max_seconds - now) / share_count);
    return share;
  }
};

/// Receives each Progress, and returns true to stop the solver. May be empty.
using Monitor = std::function<bool(const Progress&)>;

struct SolverTrace {
  StopReason stop_reason = StopReason::kConverged;
  std::vector<Progress> history;  ///< Never empty, and its last entry is exact.
};

/// The outer loop of every solver. It reports kConverged when the last exact error is at most
/// `tol` and meets the solver's own target, or when the solver sets it in `Progress::stop`.
[[nodiscard]] SolverTrace run_solver(Solver& solver, const StoppingCriteria& criteria,
                                     const Monitor& monitor, const Executor& executor);

}  // namespace swiftmargin

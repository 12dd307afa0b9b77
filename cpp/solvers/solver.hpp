#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "parallel/executor.hpp"

namespace swiftmargin {

enum class StopReason : std::uint8_t {
  kConverged,
  kMaxPasses,
  kMaxSeconds,
  kCallback,
  kStalled,
  kDiverged,
};

/// A solver's state after an iteration.
struct Progress {
  std::string method;
  double passes = 0.0;  ///< Row visits so far, divided by the number of rows.
  double objective = 0.0;
  double error = std::numeric_limits<double>::infinity();  ///< What `tol` bounds.
  bool is_exact = false;             ///< Whether objective and error are exact, or estimates.
  std::optional<StopReason> stop{};  ///< Set by a solver that cannot or need not continue.
  double seconds = 0.0;              ///< Filled in by the driver.

  /// False while the solver should continue even though `error` is within `tol`.
  bool meets_target = true;

  /// Whether this iteration evaluated all rows, and so counts toward the stall window.
  bool is_checkpoint = false;

  /// An estimate of the work that each unsolved problem still needs.
  double remaining_work = 0.0;
};

/// A solver has stalled after `window` checkpoints in which neither its error decreased by 10%
/// nor its objective by `min_objective_decrease`.
struct StallRule {
  double window = std::numeric_limits<double>::infinity();
  double min_objective_decrease = 0.0;
};

/// An iterative method as resumable state. The driver owns the loop and the stopping criteria.
class Solver {
 public:
  virtual ~Solver() = default;

  /// Does one iteration: about a pass of work, or a Newton step.
  virtual Progress advance(const Executor& executor) = 0;

  /// Finalizes the model that stopping now would return, and evaluates it exactly.
  virtual Progress evaluate(const Executor& executor) = 0;

  [[nodiscard]] virtual StallRule get_stall_rule() const { return {}; }
};

}  // namespace swiftmargin

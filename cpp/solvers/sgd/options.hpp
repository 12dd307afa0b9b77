#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/index.hpp"

// Theorems and appendices are those of Vaswani et al. (2019).
namespace swiftmargin::sgd {

enum class StepRule : std::uint8_t {
  kConstant,
  kCapped,      ///< min(step, 1 / L_i) on row i, so that a row of large norm cannot overshoot.
  kLineSearch,  ///< Appendix C: halve the step until the sampled loss decreases sufficiently.
};

enum class Sampling : std::uint8_t {
  kReplacement,
  kShuffle,
  kCyclic,
};

/// The options of an SGD run. The caller validates them.
struct SgdOptions {
  StepRule step_rule = StepRule::kConstant;
  double step = 1.0;
  double rho = 0.0;  ///< Strong growth constant of a batch gradient. 0 disables momentum.
  double mu = 0.0;   ///< Strong convexity constant. Theorem 1's schedule if > 0, else Theorem 2's.
  bool average = false;

  Index batch_size = 1;
  Sampling sampling = Sampling::kReplacement;
  std::uint64_t seed = 0;

  Index max_steps = 1;
  Index steps_per_evaluation = 1;
  Index steps_per_restart = 0;    ///< 0 disables periodic restarts.
  bool adaptive_restart = false;  ///< Restart whenever the evaluated loss increases.

  bool use_safeguard = false;          ///< Restart and reduce the step on a stall; see Safeguard.
  double min_relative_decrease = 0.0;  ///< A smaller decrease of the loss counts as a stall.
  bool keep_best = false;              ///< Return the iterate of lowest loss, not the last.
  bool stop_on_error_rate = false;     ///< `tol` bounds the error rate, not the gradient norm.
  double loss_scale = 1.0;             ///< Divergence is relative to max(this, initial loss).
};

/// The minimum number of steps that completes `passes`, tolerating rounding error in `passes`.
[[nodiscard]] inline Index count_steps(double passes, Index row_count, Index batch_size) {
  const double steps = passes * static_cast<double>(row_count) / static_cast<double>(batch_size);
  return static_cast<Index>(std::clamp(std::ceil(steps * (1.0 - 1e-14)), 1.0, 0x1p62));
}

}  // namespace swiftmargin::sgd

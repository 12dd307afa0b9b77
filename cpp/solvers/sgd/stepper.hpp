#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "solvers/driver.hpp"
#include "solvers/sgd/iterate.hpp"
#include "solvers/sgd/options.hpp"

namespace swiftmargin::sgd {

/// The sampled loss f_i at zeta, where its gradient is g.
struct LineSearchStart {
  double loss;
  double squared_gradient_norm;
  double sensitivity;  ///< |g| . |zeta|. Rounding zeta changes the loss by epsilon times this.
};

/// The update step of all the paper's methods. It reads gradients from an oracle with:
///
///     has_batch(), advance()        iterate over the batches
///     compute_gradient(iterate)     computes g at the iterate's zeta; false if it is not finite
///     get_smoothness()              the smoothness constant of the batch's loss, or 0 if unknown
///     start_line_search()           returns the LineSearchStart
///     compute_trial_loss(step)      f_i(zeta - step g), after start_line_search()
///     apply_update(iterate, step)   passes step P g to the iterate, for the preconditioner P
///
/// StepRule::kLineSearch requires P to be the identity.
class Stepper {
 public:
  Stepper(Index iterate_size, bool has_sparse_steps, const SgdOptions& options)
      : iterate_(iterate_size, has_sparse_steps, options.rho > 0.0, options.average),
        step_rule_(options.step_rule),
        step_(options.step),
        rho_(options.rho),
        mu_(options.mu) {}

  [[nodiscard]] Iterate& get_iterate() { return iterate_; }
  [[nodiscard]] double get_step() const { return step_; }

  void set_step(double step) {
    step_ = step;
    iterate_.get_schedule().rate = create_schedule().rate;
  }

  [[nodiscard]] Schedule create_schedule() const {
    if (mu_ == 0.0) return Schedule::create_convex(rho_);
    // The initial step of a line search may exceed Theorem 1's limit, rho / mu.
    return Schedule::create_strongly_convex(rho_, mu_, std::min(step_, rho_ / mu_));
  }

  template <class Oracle>
  [[gnu::flatten]] std::optional<StopReason> take_steps(Oracle oracle) {
    for (; oracle.has_batch(); oracle.advance()) {
      iterate_.extrapolate();
      const bool is_finite = oracle.compute_gradient(iterate_);
      const bool has_step =
          is_finite && (step_rule_ != StepRule::kLineSearch || search_step_size(oracle));
      iterate_.begin_update();
      if (!has_step) return is_finite ? StopReason::kStalled : StopReason::kDiverged;
      const bool is_capped =
          step_rule_ == StepRule::kCapped && step_ * oracle.get_smoothness() > 1.0;
      oracle.apply_update(iterate_, is_capped ? 1.0 / oracle.get_smoothness() : step_);
    }
    return std::nullopt;
  }

 private:
  static constexpr int kMaxHalvings = 500;
  /// After this many halvings, a step that passes only within the tolerance is rejected.
  static constexpr int kMaxHalvingsWithoutDecrease = 20;

  /// Halves the step until f_i(zeta - step g) <= f_i(zeta) - step |g|^2 / 2. Rows of unit norm
  /// give equality, hence the tolerance. Returns false if no step decreases the loss, which
  /// indicates an incorrect gradient.
  template <class Oracle>
  bool search_step_size(Oracle& oracle) {
    const LineSearchStart start = oracle.start_line_search();
    if (start.squared_gradient_norm == 0.0) return true;
    const double tolerance = (1e-12 * std::abs(start.loss)) +
                             (8.0 * std::numeric_limits<double>::epsilon() * start.sensitivity);
    double step = step_;
    for (int halvings = 0; halvings < kMaxHalvings; ++halvings) {
      const double loss = oracle.compute_trial_loss(step);
      if (loss <= start.loss - (0.5 * step * start.squared_gradient_norm) + tolerance) {
        if (halvings >= kMaxHalvingsWithoutDecrease && loss >= start.loss) return false;
        if (halvings > 0) set_step(step);
        return true;
      }
      step *= 0.5;
    }
    return false;
  }

  Iterate iterate_;
  StepRule step_rule_;
  double step_;
  double rho_;
  double mu_;
};

}  // namespace swiftmargin::sgd

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "solvers/sgd/objective.hpp"
#include "solvers/sgd/options.hpp"
#include "solvers/sgd/safeguard.hpp"
#include "solvers/sgd/sampler.hpp"

namespace swiftmargin::sgd {

/// Coefficients with their evaluation on all rows.
struct Solution {
  AlignedVector<double> coef;
  double loss = 0.0;
  double error = 0.0;  ///< The quantity that `tol` bounds.
  double gradient_norm = 0.0;
};

/// Plain or accelerated SGD on any objective. The first `advance` only evaluates `initial_coef`.
///
/// The error is the gradient norm relative to its initial value, in the Euclidean or the
/// preconditioned norm, whichever gives the larger ratio. The Euclidean norm alone can be
/// dominated by one column of large scale.
class SgdSolver final : public Solver {
 public:
  SgdSolver(const Objective& objective, const SgdOptions& options,
            std::span<const double> initial_coef);
  ~SgdSolver() override;

  Progress advance(const Executor& executor) override;
  Progress evaluate(const Executor& executor) override;

  /// The most recently evaluated iterate.
  [[nodiscard]] const Solution& get_latest() const { return is_latest_best_ ? best_ : candidate_; }

  /// The result of a run that stopped for `reason`. It is always finite.
  [[nodiscard]] const Solution& get_solution(StopReason reason) const;

  [[nodiscard]] double get_step() const;
  [[nodiscard]] Index get_restart_count() const { return restart_count_; }

  /// The Euclidean gradient norm at each evaluation.
  [[nodiscard]] const std::vector<double>& get_gradient_norms() const { return gradient_norms_; }

 private:
  struct GradientNorms {
    double euclidean = 0.0;
    double preconditioned = 0.0;
  };

  Progress initialize(const Executor& executor);
  void evaluate_candidate(const Executor& executor);
  [[nodiscard]] GradientNorms compute_gradient_norms();
  void set_reference_norms(const GradientNorms& initial_norms, const Executor& executor);
  [[nodiscard]] Index count_steps_to_next_event() const;
  [[nodiscard]] Progress get_progress(bool is_exact) const;
  [[nodiscard]] bool exceeds_initial_loss(double factor) const;
  void restart_from(std::span<const double> coef);
  std::optional<StopReason> apply_safeguard(std::optional<StopReason> failure);

  const Objective& objective_;
  SgdOptions options_;
  std::unique_ptr<Stepper> stepper_;
  Sampler sampler_;
  Safeguard safeguard_;
  Solution best_;
  Solution candidate_;
  bool is_latest_best_ = true;
  AlignedVector<double> gradient_;
  std::vector<double> gradient_norms_;
  GradientNorms reference_norms_;
  double initial_loss_ = 0.0;
  Index step_count_ = 0;
  Index restart_count_ = 0;
  bool is_initialized_ = false;
};

}  // namespace swiftmargin::sgd

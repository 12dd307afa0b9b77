#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "solvers/sgd/finite_sum.hpp"
#include "solvers/sgd/sgd_solver.hpp"

namespace swiftmargin::sgd {

/// Accelerated SGD on the squared hinge, whose error is the training error rate.
///
/// It starts with short cycles that address two causes of slow convergence on separable data.
/// Most rows soon have zero loss, so a cycle visits only a working set of rows near the margin,
/// with rho = its size. The direction of least curvature is w itself, so a cycle ends by optimizing
/// the norm of w. When cycles stop reducing the loss, as on noisy or ill-conditioned data, the
/// solver switches to a safeguarded SgdSolver on all rows.
class PerceptronSolver final : public Solver {
 public:
  /// `options` are those of that SgdSolver.
  PerceptronSolver(const FiniteSum& objective, const SgdOptions& options);
  ~PerceptronSolver() override;

  Progress advance(const Executor& executor) override;
  Progress evaluate(const Executor& executor) override;

  [[nodiscard]] const Solution& get_solution(StopReason reason) const {
    return fallback_ ? fallback_->get_solution(reason) : best_;
  }

 private:
  [[nodiscard]] bool should_fall_back() const;
  void run_cycle(const Executor& executor);
  void compute_scores(const Executor& executor);
  [[nodiscard]] double search_weight_scale() const;
  void rescale_weights(double scale);
  void update_working_set();
  [[nodiscard]] Progress add_cycle_passes(Progress progress) const;

  const FiniteSum& objective_;
  SgdOptions options_;
  Random random_;
  std::unique_ptr<Stepper> stepper_;
  std::optional<SgdSolver> fallback_;
  Solution best_;
  Solution latest_;
  std::vector<Index> working_set_;
  std::vector<double> scores_;  ///< The score of each of the objective's rows at `latest_`.
  Index step_count_ = 0;
  int slow_cycle_count_ = 0;
};

}  // namespace swiftmargin::sgd

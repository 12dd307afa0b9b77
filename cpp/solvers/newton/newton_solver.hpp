#pragma once

#include <optional>

#include "solvers/newton/iteration.hpp"
#include "solvers/penalized_solver.hpp"

namespace swiftmargin::newton {

struct NewtonOptions {
  StoppingCriteria criteria;
  std::optional<Vector> initial_model{};  ///< A warm start, which may be discarded.
  double initial_passes = 0.0;  ///< The passes of the solver that produced `initial_model`.
  std::optional<DominantBlock> dominant{};
};

/// Newton's method on one problem, whose loss term (DataTerm) may be local or distributed.
class NewtonSolver final : public Solver {
 public:
  NewtonSolver(DataTerm& term, const ProblemSummary& problem, NewtonOptions options);

  Progress advance(const Executor& executor) override;
  Progress evaluate(const Executor& executor) override;
  [[nodiscard]] StallRule get_stall_rule() const override;

  /// The certificate of the last exact evaluation, with the intercept and the scale to apply to
  /// `get_model()`.
  [[nodiscard]] const Certificate& get_certificate() const { return certificate_; }
  [[nodiscard]] const Vector& get_model() const { return iteration_.get_model(); }

 private:
  void initialize(const Executor& executor);
  void estimate_gap(const Executor& executor);
  void recompute_scores(const Executor& executor);
  void certify_compensated(const Executor& executor);
  void certify_compensated(const DualityGap::HessianSolver& solve, const Executor& executor);
  [[nodiscard]] double estimate_refined_gap(const DominantBlock& dominant) const;
  [[nodiscard]] Progress report_progress(bool is_exact) const;

  DataTerm& term_;
  NewtonOptions options_;
  NewtonContext context_;
  NewtonIteration iteration_;
  DualityGap gap_;
  EnvelopeSchedule schedule_;
  Certificate certificate_;
  double last_decrement_ = std::numeric_limits<double>::infinity();
  double refinement_safety_factor_ =
      1.0;  ///< Safety factor on estimate_refined_gap(); grows per attempt.
  bool is_initialized_ = false;
  bool is_term_stale_ = false;  ///< Whether certification overwrote `term_` scores and duals.
};

/// Newton's method on local rows.
extern const SolverFactory kNewtonFactory;

}  // namespace swiftmargin::newton

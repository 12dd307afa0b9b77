#pragma once

#include "problem/duality_gap.hpp"
#include "problem/line_search.hpp"
#include "solvers/envelope_schedule.hpp"
#include "solvers/newton/system_solver.hpp"

namespace swiftmargin::newton {

/// Whether `decrement` is negligible relative to `target_gap` while the gradient-based gap, which
/// changed by the factor `gap_ratio`, has stalled. Then the model has converged, but float64 duals
/// cannot certify it.
[[nodiscard]] inline bool is_at_precision_limit(double decrement, double target_gap,
                                                double gap_ratio) {
  return decrement <= 1e-3 * target_gap && !(gap_ratio < 0.1);
}

/// What the iterations of one fit share, on all rows and on subsets.
struct NewtonContext {
  ProblemSummary problem;
  WorkCounter counter;
  double objective = 0.0;  ///< The last estimate on all rows, with the envelope.
  const DominantBlock* dominant = nullptr;
  NewtonSystemSolver system_solver{};
};

/// Minimizes R plus a data term, by line searches on cached scores.
///
/// A direction is Newton's, or points to the solution of a smaller problem: first on a sample of
/// the rows, later on a working set. The line search over all rows keeps the objective from
/// increasing.
class NewtonIteration {
 public:
  /// `term` holds the scores of `model`.
  NewtonIteration(NewtonContext& context, DataTerm& term, Vector model);

  [[nodiscard]] const Vector& get_model() const { return model_; }

  /// Moves toward `target`, unless the best step size is below `min_step_size`. Returns whether it
  /// moved.
  bool move_toward(const Vector& target, double min_step_size, const Executor& executor);

  /// Moves toward the solution on a sample, if there are enough rows for that to save work.
  void start_from_sample(const Executor& executor);

  /// Computes the duals and the gradient. The methods below require this after each model update.
  void update_gradient(const Executor& executor);

  /// Returns the Newton decrement: the predicted decrease of the objective. A working set is solved
  /// to `target_gap`.
  double take_step(double target_gap, const Executor& executor);

  /// H^-1 rhs, to several digits.
  [[nodiscard]] Vector solve_accurately(const Vector& rhs, const Executor& executor);

  [[nodiscard]] const PrimalDualPair& get_pair() const { return pair_; }
  [[nodiscard]] const Vector& get_gradient() const { return gradient_; }
  [[nodiscard]] EnvelopeState get_envelope_state() const {
    return {pair_.duals, curvatures_, envelope_sums_, estimate_envelope_objective(),
            estimate_suboptimality()};
  }

  /// The objective under the envelope, within a factor of 2.
  [[nodiscard]] double estimate_envelope_objective() const {
    return context_.problem.penalty.compute_value(pair_.weight_norm, pair_.intercept) +
           envelope_sums_.loss;
  }

  /// Estimates the term's objective, with its envelope, minus its minimum.
  [[nodiscard]] double estimate_suboptimality() const;

 private:
  LineSearchResult move_along(const Vector& direction, double min_step_size,
                              const Executor& executor);

  /// Steps until the suboptimality is within `target_gap`, or until it has taken `min_steps` and
  /// spent `max_work`. Returns the last decrement, or 0 if it reached the target.
  double solve(double target_gap, int min_steps, double max_work, const Executor& executor);

  [[nodiscard]] Hessian get_hessian() const {
    return {context_.problem, term_, curvatures_, context_.counter, context_.dominant};
  }

  NewtonContext& context_;
  DataTerm& term_;
  Vector model_;
  Vector gradient_;
  PrimalDualPair pair_;
  CurvatureSums curvatures_;
  EnvelopeSums envelope_sums_;
};

}  // namespace swiftmargin::newton

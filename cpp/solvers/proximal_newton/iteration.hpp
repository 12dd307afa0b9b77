#pragma once

#include <utility>
#include <vector>

#include "problem/duality_gap.hpp"
#include "problem/local_data_term.hpp"
#include "solvers/proximal_newton/gram_hessian.hpp"
#include "solvers/proximal_newton/subproblem.hpp"
#include "solvers/proximal_newton/workspace.hpp"

namespace swiftmargin::proximal_newton {

/// Minimizes over a free intercept, with the envelope if there is one. Updates the scores, and
/// returns the intercept's change. The duals are then out of date.
double center_scores(RowState& state, const ProblemSummary& problem, const Executor& executor);

/// Proximal Newton steps on the columns of a working set (Lee, Sun and Saunders, 2014).
class ProximalNewtonIteration {
 public:
  /// It updates the model of `workspace`, whose scores `term` must hold before any step.
  ProximalNewtonIteration(const ProblemSet& problems, const ProblemSummary& problem,
                          LocalDataTerm& term, Workspace& workspace, std::uint64_t seed);

  [[nodiscard]] const Vector& get_model() const { return model_; }
  [[nodiscard]] double get_entries_read() const { return entries_read_; }

  /// Solves for a free intercept, and computes the duals.
  void update_duals(const Executor& executor);

  /// Call after the duals or the working set change, before any method below.
  void update_gradient(const Executor& executor);

  [[nodiscard]] const EnvelopeSums& get_envelope_sums() const { return envelope_sums_; }

  /// The pairs of the working set's columns.
  [[nodiscard]] std::vector<ColumnPair> list_pairs() const;

  /// The largest violation of an optimality condition in the working set.
  [[nodiscard]] double get_violation() const { return violation_; }

  /// Takes a step and updates the duals and the gradient. The subproblem is solved no further than
  /// to reduce the violation by the factor `min_reduction`. Returns the predicted decrease of the
  /// objective, or 0 if no step decreases it.
  double take_step(double min_reduction, double objective, const Executor& executor);

  /// Recomputes the scores, which steps only update, along with the bound on their error.
  void recompute_scores(const Executor& executor);

  /// See DualityGap::HessianSolver. Returns NaN if the support is too large for a Gram matrix.
  [[nodiscard]] Vector solve_on_support(const Vector& rhs, const Executor& executor);

 private:
  /// Some slots of the working set, with their weights and their penalty.
  struct Selection {
    std::vector<Index> slots;
    Vector weights;
    std::vector<double> column_weights;
  };

  [[nodiscard]] Penalty get_penalty(std::span<const double> column_weights) const {
    return {column_weights, {}, problem_.penalty.l1_ratio};
  }
  [[nodiscard]] Vector gather_weights() const;

  /// The support, and the zero weights whose gradient is within `margin` of moving them.
  [[nodiscard]] std::vector<Index> select_slots(double margin) const;
  [[nodiscard]] Selection create_selection(std::vector<Index> slots) const;

  [[nodiscard]] Vector compute_damped_curvatures() const;

  /// Executes `plan`.
  [[nodiscard]] GramHessian create_gram_hessian(const IncrementalGram::Plan& plan,
                                                const Vector& curvatures, const Executor& executor);

  /// Returns the step as `solve_subproblem` does, and whether it reached a tolerance.
  [[nodiscard]] std::pair<Vector, bool> minimize_model(Hessian& hessian, std::vector<Index> slots,
                                                       const Subproblem::Limits& limits,
                                                       const Executor& executor);

  /// Returns the step by slot, followed by that of the stored columns' free intercept.
  [[nodiscard]] Vector solve_subproblem(double min_reduction, const Executor& executor);

  /// Moves along `step`. Returns the step size times the objective's slope, with a positive sign.
  double minimize_along_direction(const Vector& step, double objective, const Executor& executor);

  const ProblemSet& problems_;
  const ProblemSummary& problem_;
  LocalDataTerm& term_;
  Workspace& workspace_;
  WorkingSet& working_set_;
  Vector& model_;
  Vector gradient_;  ///< The data term's gradient, by slot.
  EnvelopeSums envelope_sums_;
  double violation_ = 0.0;
  Random random_;
  double entries_read_ = 0.0;

  double forcing_term_ = 0.2;  ///< The relative error to which a subproblem is solved.
  double damping_ = 0.0;       ///< A row's minimum curvature, relative to a typical one.
};

}  // namespace swiftmargin::proximal_newton

#pragma once

#include <limits>
#include <optional>

#include "problem/duality_gap.hpp"

namespace swiftmargin {

/// A solver's current point, under the envelope if there is one.
struct EnvelopeState {
  DualSums duals;
  CurvatureSums curvatures;
  EnvelopeSums sums;
  double objective = 0.0;      ///< Accurate to a factor of 2.
  double suboptimality = 0.0;  ///< An estimate of `objective` minus its minimum.
};

/// The outer loop of the augmented Lagrangian method, which decides when the Envelope changes.
///
/// Newton's method needs it in two cases. A non-smooth loss has no Hessian. And where C is so large
/// that the loss acts as a constraint, the duals are too small to be recovered from float64 scores.
/// There the curvature is capped relative to the objective, which makes the method invariant to C.
class EnvelopeSchedule {
 public:
  explicit EnvelopeSchedule(const ProblemSummary& problem);

  [[nodiscard]] bool is_active() const { return is_active_; }

  /// The first envelope, if the loss needs one from the start.
  [[nodiscard]] std::optional<Envelope> get_initial_envelope() const;

  /// The next envelope, or nothing to continue with the current one. `last_decrement` is that of
  /// the last Newton step.
  [[nodiscard]] std::optional<Envelope> update(const EnvelopeState& state,
                                               const Certificate& estimate, double target_gap,
                                               double last_decrement);

 private:
  [[nodiscard]] Envelope create_envelope() const;
  void reduce_smoothing(double constraint_residual);

  LossInfo loss_;

  double score_scale_;
  double mean_cost_;
  double support_count_;  ///< The most rows that a hard margin needs.
  bool is_active_;
  double relative_smoothing_ = 1.0;
  double objective_scale_;  ///< An estimate of the objective under the current envelope.
  double best_objective_;
  double previous_residual_ = std::numeric_limits<double>::infinity();
  double max_interior_margin_;
};

}  // namespace swiftmargin

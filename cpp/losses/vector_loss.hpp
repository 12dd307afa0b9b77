#pragma once

#include <Eigen/Core>

#include "base/index.hpp"
#include "losses/loss.hpp"

namespace swiftmargin {

/// A convex loss l(s, y) >= max(s) - s_y of a score for each class and a class index y.
///
/// A dual is t = e_y - q for a probability vector q, and q - e_y is the gradient at the optimum.
/// Since 1 - q_y would cancel, t_y is defined as the sum of the other entries of q. A smooth loss
/// has the Hessian diag(q) - q q'; any other is piecewise linear.
class VectorLoss {
 public:
  using Input = const Eigen::Ref<const Eigen::ArrayXd>&;
  using Output = Eigen::Ref<Eigen::ArrayXd>;

  /// l(s) + l*(-t) + t . s, and the sum of the magnitudes of its terms.
  struct Gap {
    double value;
    double magnitude;
  };

  /// A row before its dual step.
  struct DualStep {
    double loss;
    double gap;  ///< The Fenchel-Young gap.

    /// If positive, q did not move, and stays optimal until score differences change by this much.
    /// Otherwise minus the violation of that condition, or 0 for a smooth loss.
    double slack;
  };

  virtual ~VectorLoss() = default;

  /// Replaces scores by the q of a subgradient, and returns the loss.
  virtual double differentiate(Output scores, Index y) const = 0;

  /// Bounds t_y of every subgradient at scores that are each within `error` of `scores`.
  [[nodiscard]] virtual double bound_slope(Input scores, Index y, double loss,
                                           double error) const = 0;

  /// `loss` is l(s, y).
  [[nodiscard]] virtual Gap compute_fenchel_young_gap(Input scores, Index y, double loss,
                                                      Input q) const = 0;

  /// Moves q toward the minimum over u of s . u + curvature ||u - t||^2 / 2 + l*(-u), which a
  /// piecewise linear loss attains. Replaces `scores` by the change of t. `workspace` has the size
  /// of q.
  virtual DualStep take_dual_step(Output scores, Index y, Output q, double curvature,
                                  Output workspace) const = 0;

  /// The b that minimizes sum of class_costs_k l(b, k) + penalty ||b||^2 / 2, and sums to zero. A
  /// smooth loss may return a starting point for that, if `penalty` is positive.
  [[nodiscard]] virtual Eigen::ArrayXd fit_constant_scores(Input class_costs,
                                                           double penalty) const = 0;

  /// Replaces q by t.
  static void convert_to_dual(Output q, Index y);

  /// Multiplies `vector` by diag(p) - p p'.
  static void apply_hessian(Input p, Index y, Output vector);

 protected:
  [[nodiscard]] static double sum_other_entries(Input values, Index excluded) {
    return values.head(excluded).sum() + values.tail(values.size() - excluded - 1).sum();
  }
};

/// The formulas of a loss whose target kind is kMulticlass.
[[nodiscard]] const VectorLoss& get_vector_loss(const Loss& loss);

}  // namespace swiftmargin

#pragma once

#include "losses/vector_loss.hpp"

namespace swiftmargin {

/// l(s, y) = log(sum of exp(s_k)) - s_y, with q = softmax(s) and l*(-t) = sum of q_k log q_k.
class Multinomial final : public VectorLoss {
 public:
  static constexpr LossInfo kInfo{.name = "multinomial",
                                  .binary_name = "logistic",
                                  .target_kind = TargetKind::kMulticlass,
                                  .link = Link::kSoftmax,
                                  .typical_curvature = 0.15,
                                  .evaluation_work = 2.0};

  /// Replaces scores by their softmax, and returns the loss.
  static double apply_softmax(Output scores, Index y);

  double differentiate(Output scores, Index y) const override { return apply_softmax(scores, y); }
  [[nodiscard]] double bound_slope(Input scores, Index y, double loss, double error) const override;
  [[nodiscard]] Gap compute_fenchel_young_gap(Input scores, Index y, double loss,
                                              Input q) const override;

  /// Searches the segment from q to softmax(s).
  DualStep take_dual_step(Output scores, Index y, Output q, double curvature,
                          Output workspace) const override;
  [[nodiscard]] Eigen::ArrayXd fit_constant_scores(Input class_costs,
                                                   double penalty) const override;
};

}  // namespace swiftmargin

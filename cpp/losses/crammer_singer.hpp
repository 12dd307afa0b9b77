#pragma once

#include "losses/vector_loss.hpp"

namespace swiftmargin {

/// l(s, y) = max of g_k, for the margin violations g_k = s_k + [k != y] - s_y. l*(-t) = -t_y.
class CrammerSinger final : public VectorLoss {
 public:
  static constexpr LossInfo kInfo{.name = "crammer_singer",
                                  .binary_name = "hinge",
                                  .target_kind = TargetKind::kMulticlass,
                                  .is_smooth = false,
                                  .has_sparse_duals = true,
                                  .typical_curvature = 4.0};

  double differentiate(Output scores, Index y) const override;
  [[nodiscard]] double bound_slope(Input scores, Index y, double loss, double error) const override;
  [[nodiscard]] Gap compute_fenchel_young_gap(Input scores, Index y, double loss,
                                              Input q) const override;

  /// Projects q + g / curvature onto the simplex.
  DualStep take_dual_step(Output scores, Index y, Output q, double curvature,
                          Output workspace) const override;
  [[nodiscard]] Eigen::ArrayXd fit_constant_scores(Input class_costs,
                                                   double penalty) const override;
};

}  // namespace swiftmargin

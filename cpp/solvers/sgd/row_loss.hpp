#pragma once

#include <algorithm>

#include "losses/registry.hpp"
#include "solvers/sgd/row_terms.hpp"

namespace swiftmargin::sgd {

/// The weighted loss f_i of one row as a function of its score, scaled by LossInfo::paper_scale.
/// A classification loss is evaluated at the margin target * score, so |target| scales the row.
class RowLoss {
 public:
  explicit RowLoss(const Loss& loss)
      : loss_(loss),
        scale_(get_loss_info(loss).paper_scale),
        smoothness_(
            scale_ *
            visit_loss(loss, [](const auto& function) { return function.get_smoothness(); })),
        is_classification_(get_loss_info(loss).target_kind == TargetKind::kBinary) {}

  [[nodiscard, gnu::always_inline]] double compute_value(const RowTerm& term, double score) const {
    return term.weight * scale_ * visit_loss(loss_, [&](const auto& function) {
             return function.compute_value(Pack<1>(get_row_scale(term) * score),
                                           get_label(term))[0];
           });
  }

  [[nodiscard, gnu::always_inline]] double compute_derivative(const RowTerm& term,
                                                              double score) const {
    const double row_scale = get_row_scale(term);
    return term.weight * scale_ * row_scale * visit_loss(loss_, [&](const auto& function) {
             return function.compute_derivatives(Pack<1>(row_scale * score), get_label(term))
                 .first[0];
           });
  }

  [[nodiscard, gnu::always_inline]] double compute_second_derivative(const RowTerm& term,
                                                                     double score) const {
    const double row_scale = get_row_scale(term);
    return term.weight * scale_ * row_scale * row_scale *
           visit_loss(loss_, [&](const auto& function) {
             return function.compute_derivatives(Pack<1>(row_scale * score), get_label(term))
                 .second[0];
           });
  }

  /// The maximum second derivative of the unweighted loss; infinite if it is not smooth.
  [[nodiscard]] double get_smoothness() const { return smoothness_; }

  /// L_i, which limits the step on this row. A nonsmooth loss is treated like the squared hinge.
  [[nodiscard]] double get_row_smoothness(const RowTerm& term) const {
    const double row_scale = get_row_scale(term);
    return std::min(smoothness_, 1.0) * row_scale * row_scale * term.weight * term.squared_norm;
  }

 private:
  [[nodiscard]] double get_row_scale(const RowTerm& term) const {
    return is_classification_ ? term.target : 1.0;
  }
  [[nodiscard]] Pack<1> get_label(const RowTerm& term) const {
    return Pack<1>(is_classification_ ? 1.0 : term.target);
  }

  Loss loss_;
  double scale_;
  double smoothness_;
  bool is_classification_;
};

[[nodiscard]] inline Loss create_squared_hinge() { return create_loss(SquaredHinge::kInfo.name); }

/// The weighted classification error. A score of zero or NaN is an error.
[[nodiscard]] inline double compute_zero_one_loss(const RowTerm& term, double score) {
  return score * term.target > 0.0 ? 0.0 : term.weight;
}

}  // namespace swiftmargin::sgd

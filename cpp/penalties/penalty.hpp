#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "base/index.hpp"
#include "penalties/intercept.hpp"

namespace swiftmargin {

/// A column's weight w and its entry v of X' theta, in the units in which its h is 1.
struct ColumnPair {
  double weight = 0.0;   ///< sqrt(h) w
  double product = 0.0;  ///< v / sqrt(h)
  double error = 0.0;    ///< Bounds the error of `product`.
};

/// R(w, b) = sum of (1 - r) h_j w_j^2 / 2 + r sqrt(h_j) |w_j|, with column weights h_j > 0 and
/// r = `l1_ratio`. The intercept b has the same term, with h = intercept.penalty.
///
/// It defines the norm ||w||^2 = sum of h_j w_j^2 on weights, and the dual norm
/// ||v||^2 = sum of v_j^2 / h_j on rows and gradients. At r = 0, the conjugate of the weights' term
/// is half the squared dual norm. A "model" is the weights followed by the intercept.
struct Penalty {
  std::span<const double> column_weights;  ///< h, borrowed. Empty for h = 1, which costs nothing.
  Intercept intercept;
  double l1_ratio = 0.0;

  [[nodiscard]] bool is_uniform() const { return column_weights.empty(); }
  [[nodiscard]] bool has_l1_term() const { return l1_ratio > 0.0; }
  [[nodiscard]] double get_column_weight(Index column) const {
    return is_uniform() ? 1.0 : column_weights[column];
  }

  /// sqrt(h_j)
  [[nodiscard]] double get_column_scale(Index column) const {
    return is_uniform() ? 1.0 : std::sqrt(column_weights[column]);
  }

  /// The factors of |w_j| and of w_j^2 / 2.
  [[nodiscard]] double get_l1_weight(Index column) const {
    return l1_ratio * get_column_scale(column);
  }
  [[nodiscard]] double get_l2_weight(Index column) const {
    return (1.0 - l1_ratio) * get_column_weight(column);
  }

  /// R, from the norm of the weights and the sum of sqrt(h_j) |w_j|.
  [[nodiscard]] double compute_value(double weight_norm, double b, double l1_norm = 0.0) const {
    const double l2_term = 0.5 * ((weight_norm * weight_norm) + (intercept.penalty * b * b));
    if (!has_l1_term()) return l2_term;
    return ((1.0 - l1_ratio) * l2_term) +
           (l1_ratio * (l1_norm + (std::sqrt(intercept.penalty) * std::abs(b))));
  }

  [[nodiscard]] double compute_value(std::span<const double> model) const;

  /// The norm of a model's weights.
  [[nodiscard]] double compute_norm(std::span<const double> model) const;

  /// The dual norm of a gradient, without its entry for the intercept.
  [[nodiscard]] double compute_dual_norm(std::span<const double> gradient) const;

  /// first' H second for two models, where H is the Hessian of R at r = 0.
  [[nodiscard]] double compute_inner_product(std::span<const double> first,
                                             std::span<const double> second) const;

  /// Replaces a model by its product with H, which at r = 0 is the gradient of R there.
  void apply_hessian(std::span<double> model) const;

  /// Replaces a model by the gradient of R there. An entry that is 0 stays 0.
  void apply_gradient(std::span<double> model) const;

  /// argmin over w of R_j(w) + strength (w - center)^2 / 2 - linear_term w: the proximal operator
  /// at center + linear_term / strength. At strength 0, the gradient of the conjugate.
  [[nodiscard]] double apply_proximal_operator(Index column, double linear_term, double center,
                                               double strength) const {
    const double slope = linear_term + (strength * center);
    const double threshold = get_l1_weight(column);
    return (slope - std::clamp(slope, -threshold, threshold)) / (get_l2_weight(column) + strength);
  }

  /// The largest R_j(w) + R_j*(v) - w v for a v within the pair's error. At r = 1 it is infinite
  /// unless every such v is feasible: |v| <= sqrt(h_j).
  [[nodiscard]] double bound_fenchel_young_gap(const ColumnPair& pair) const;

  /// The largest factor up to 1 on the duals at which no |v_j| exceeds the slope of R_j at |w_j|,
  /// whatever its error. That makes the duals feasible.
  [[nodiscard]] double compute_dual_scale(std::span<const ColumnPair> pairs) const;
};

}  // namespace swiftmargin

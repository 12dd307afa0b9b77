#include "penalties/penalty.hpp"

#include <Eigen/Core>
#include <cmath>
#include <limits>

#include "matrix/compensated.hpp"

namespace swiftmargin {
namespace {

auto map_weights(std::span<const double> model) {
  return Eigen::ArrayXd::Map(model.data(), std::ssize(model) - 1);
}

auto map_array(std::span<const double> values) {
  return Eigen::ArrayXd::Map(values.data(), std::ssize(values));
}

}  // namespace

double Penalty::compute_value(std::span<const double> model) const {
  const auto magnitudes = map_weights(model).abs();
  return compute_value(
      compute_norm(model), model.back(),
      is_uniform() ? magnitudes.sum() : (magnitudes * map_array(column_weights).sqrt()).sum());
}

double Penalty::compute_norm(std::span<const double> model) const {
  const auto squares = map_weights(model).square();
  return std::sqrt(is_uniform() ? squares.sum() : (squares * map_array(column_weights)).sum());
}

double Penalty::compute_dual_norm(std::span<const double> gradient) const {
  const auto squares = map_weights(gradient).square();
  return std::sqrt(is_uniform() ? squares.sum() : (squares / map_array(column_weights)).sum());
}

double Penalty::compute_inner_product(std::span<const double> first,
                                      std::span<const double> second) const {
  const auto products = map_weights(first) * map_weights(second);
  return (is_uniform() ? products.sum() : (products * map_array(column_weights)).sum()) +
         (intercept.penalty * first.back() * second.back());
}

void Penalty::apply_hessian(std::span<double> model) const {
  Eigen::ArrayXd::Map(model.data(), std::ssize(column_weights)) *= map_array(column_weights);
  model.back() *= intercept.penalty;
}

void Penalty::apply_gradient(std::span<double> model) const {
  if (!has_l1_term()) {
    apply_hessian(model);
    return;
  }
  const Index last = std::ssize(model) - 1;
  for (Index column = 0; column <= last; ++column) {
    double& weight = model[column];
    if (weight == 0.0) continue;
    const double h = column == last ? intercept.penalty : get_column_weight(column);
    weight = ((1.0 - l1_ratio) * h * weight) + std::copysign(l1_ratio * std::sqrt(h), weight);
  }
}

double Penalty::bound_fenchel_young_gap(const ColumnPair& pair) const {
  // R*(v) = e^2 / (2 (1 - r)), where e is the excess of v over [-r, r]. The gap is then the sum of
  // two terms that are never negative, so nothing cancels.
  const double l2_ratio = 1.0 - l1_ratio;
  const double magnitude = std::abs(pair.weight);
  const auto compute_gap = [&](double product) {
    const double clipped = std::clamp(product, -l1_ratio, l1_ratio);
    const double residual = (l2_ratio * magnitude) - (product - clipped);
    if (residual == 0.0) return magnitude * (l1_ratio - clipped);
    if (l2_ratio == 0.0) return std::numeric_limits<double>::infinity();
    return (magnitude * (l1_ratio - clipped)) + (0.5 * residual * residual / l2_ratio);
  };
  // The gap is convex in v, so its maximum is at an end of the interval.
  const double product = pair.weight < 0.0 ? -pair.product : pair.product;
  return std::max(compute_gap(product - pair.error), compute_gap(product + pair.error));
}

double Penalty::compute_dual_scale(std::span<const ColumnPair> pairs) const {
  double ratio = 1.0;
  for (const ColumnPair& pair : pairs) {
    const double slope = l1_ratio + ((1.0 - l1_ratio) * std::abs(pair.weight));
    ratio = std::max(
        ratio, (1.0 + (16.0 * kUnitRoundoff)) * (std::abs(pair.product) + pair.error) / slope);
  }
  return 1.0 / ratio;
}

}  // namespace swiftmargin

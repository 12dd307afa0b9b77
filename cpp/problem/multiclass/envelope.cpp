#include "problem/multiclass/envelope.hpp"

namespace swiftmargin::multiclass {
namespace {

/// Relative to the least curvature of a row.
constexpr double kInterceptDamping = 1e-9;

}  // namespace

RowEnvelopes::RowEnvelopes(const VectorLoss& loss, const LabeledRows& rows,
                           const Envelope& envelope, const RowValues& q)
    : loss_(loss), rows_(rows), interior_margin_(envelope.interior_margin), centers_(q) {
  const auto costs = Eigen::ArrayXd::Map(rows.costs.data(), rows.size());
  smoothings_ = (costs / envelope.max_curvature).max(envelope.min_smoothing);
  intercept_damping_ = kInterceptDamping * (costs / smoothings_).minCoeff();
  if (envelope.is_centered) return;
  centers_.setZero();
  for (Index position = 0; position < rows.size(); ++position)
    centers_(rows.labels[position], position) = 1.0;
}

void RowEnvelopes::find_dual(Index position, VectorLoss::Output values, VectorLoss::Output q,
                             const VectorLoss::Output& workspace) const {
  values[rows_.labels[position]] -= interior_margin_;
  q = centers_.col(position);
  loss_.take_dual_step(values, rows_.labels[position], q, smoothings_[position], workspace);
}

EnvelopeSums RowEnvelopes::evaluate(Index position, VectorLoss::Input scores, VectorLoss::Input q,
                                    VectorLoss::Input change) const {
  const Index y = rows_.labels[position];
  const auto center = centers_.col(position);
  const double center_magnitude = center.head(y).sum() + center.tail(q.size() - y - 1).sum();
  const double center_squared_norm = (center_magnitude * center_magnitude) +
                                     center.head(y).square().sum() +
                                     center.tail(q.size() - y - 1).square().sum();
  // The last term is constant, and makes the envelope non-negative.
  const double value =
      -loss_.compute_fenchel_young_gap(scores, y, 0.0, q).value +
      (0.5 * smoothings_[position] * (center_squared_norm - change.square().sum()));
  const double dual_magnitude = center_magnitude + std::max(change[y], 0.0);
  return {.loss = std::max(value, 0.0),
          .constraint_residual = dual_magnitude * smoothings_[position] * change.abs().sum()};
}

double RowEnvelopes::convert_to_hessian(Index position, VectorLoss::Output q) const {
  const auto count = static_cast<double>((q > 0.0).count());
  q = (q > 0.0).cast<double>() / std::max(count, 1.0);
  return count > 1.0 ? count / smoothings_[position] : 0.0;
}

}  // namespace swiftmargin::multiclass

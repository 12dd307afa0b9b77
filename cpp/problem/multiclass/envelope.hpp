#pragma once

#include "problem/multiclass/problem.hpp"

namespace swiftmargin::multiclass {

/// The Envelope of each row's piecewise linear loss. Its q is a dual step from the row's center.
class RowEnvelopes {
 public:
  /// `q` holds the current duals, and is read only if the envelope is centered.
  RowEnvelopes(const VectorLoss& loss, const LabeledRows& rows, const Envelope& envelope,
               const RowValues& q);

  /// Sets `q` from the scores in `values`, and replaces those by the change of t from the center.
  void find_dual(Index position, VectorLoss::Output values, VectorLoss::Output q,
                 const VectorLoss::Output& workspace) const;

  /// One row's terms, without its cost. `change` is from `find_dual`.
  [[nodiscard]] EnvelopeSums evaluate(Index position, VectorLoss::Input scores, VectorLoss::Input q,
                                      VectorLoss::Input change) const;

  /// The Hessian is factor (diag(p) - p p'), where p is uniform on the support of q. Replaces q by
  /// p and returns the factor, which is 0 at a vertex.
  double convert_to_hessian(Index position, VectorLoss::Output q) const;

  /// Keeps the Hessian of an intercept invertible if no row curves it.
  [[nodiscard]] double get_intercept_damping() const { return intercept_damping_; }

 private:
  const VectorLoss& loss_;
  const LabeledRows& rows_;
  double interior_margin_;
  Eigen::ArrayXd smoothings_;
  double intercept_damping_;
  RowValues centers_;
};

}  // namespace swiftmargin::multiclass

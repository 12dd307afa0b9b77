#pragma once

#include "solvers/proximal_newton/cholesky_factor.hpp"
#include "solvers/proximal_newton/hessian.hpp"

namespace swiftmargin::proximal_newton {

/// The Hessian as a dense matrix. A coordinate costs one of its columns, however many rows X has.
class GramHessian final : public Hessian {
 public:
  GramHessian(const IncrementalGram& gram, CholeskyFactor& factor);

  void sweep(std::span<const Index> order, const StepRule& rule, std::span<Visit> visits,
             const Executor& executor) override;

  /// Once the sweeps have cost as much as updating the factor, minimizes over the face by an
  /// active-set method. That is exact however ill-conditioned the face is.
  FaceStep accelerate(const Face& face, const Executor& executor) override;

  /// (H + ridge)^-1 rhs, or NaN if the matrix cannot be factorized.
  [[nodiscard]] Vector solve(const Vector& ridge, const Vector& rhs, const Executor& executor);

 private:
  void add_change(Index coordinate, double change);

  const IncrementalGram& gram_;
  CholeskyFactor& factor_;
  Vector product_;
  double work_after_last_face_ = 0.0;
};

}  // namespace swiftmargin::proximal_newton

#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "matrix/cholesky.hpp"
#include "matrix/matrix.hpp"
#include "solvers/centered_diagonal.hpp"
#include "solvers/newton/hessian.hpp"

namespace swiftmargin::newton {

/// An approximation to H^-1 that is cheap to apply.
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;
  virtual void apply(const Vector& vector, Vector& result, WorkCounter& counter,
                     const Executor& executor) const = 0;
};

/// Centers and scales the columns, as if all but the dominant ones were uncorrelated.
class DiagonalPreconditioner final : public Preconditioner {
 public:
  DiagonalPreconditioner(const Hessian& hessian, const Executor& executor);
  void apply(const Vector& vector, Vector& result, WorkCounter& counter,
             const Executor& executor) const override;

 private:
  CenteredDiagonalInverse inverse_;
  const DominantBlock* dominant_ = nullptr;
  double inverse_intercept_curvature_ = 0.0;  ///< Both inverses include this term.
};

/// The exact inverse of the Hessian I + S' S of a sample S of the rows, by Woodbury's identity:
/// I - S' (I + S S')^-1 S. It captures the correlations between dense columns, such as kernel
/// features, which no diagonal can.
class SubsampledPreconditioner final : public Preconditioner {
 public:
  /// The setup cost, or infinity if it does not apply to these rows.
  [[nodiscard]] static double estimate_work(const Hessian& hessian);

  SubsampledPreconditioner(const Hessian& hessian, const Executor& executor);
  void apply(const Vector& vector, Vector& result, WorkCounter& counter,
             const Executor& executor) const override;

 private:
  [[nodiscard]] Matrix get_sample_matrix() const;

  Index width_;
  std::vector<Index> rows_;  ///< 0, 1, ..., for the products.
  Buffer<float> sample_;     ///< S, row-major. Products with it are in float64.
  Vector column_scales_;     ///< 1 / sqrt(h), or empty for a uniform penalty.
  Cholesky factor_;
};

}  // namespace swiftmargin::newton

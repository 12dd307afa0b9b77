#pragma once

#include <memory>

#include "streaming/batch_term.hpp"

namespace swiftmargin::streaming {

/// H = H0 + D for one task, where H0 is diagonal and D approximates the summed Hessians of batches.
class PrecisionMatrix {
 public:
  virtual ~PrecisionMatrix() = default;

  [[nodiscard]] virtual std::unique_ptr<PrecisionMatrix> clone() const = 0;

  /// The cost of `add_hessian` and `factorize`, in products with the term's Hessian.
  [[nodiscard]] virtual Index estimate_update_cost() const = 0;

  /// Adds the term's current Hessian to D.
  virtual void add_hessian(const BatchTerm& term, const Executor& executor) = 0;

  /// Prepares `solve`.
  virtual void factorize(const Executor& executor) = 0;

  /// total += H vector
  virtual void add_product(const Vector& vector, Vector& total) const = 0;

  /// solution = H^-1 rhs
  virtual void solve(const Vector& rhs, Vector& solution) const = 0;
};

}  // namespace swiftmargin::streaming

#pragma once

#include <functional>
#include <span>

#include "problem/data_term.hpp"

namespace swiftmargin::proximal_newton {

/// The subproblem at a step d. While no weight changes sign or leaves 0, it is quadratic.
struct Face {
  Vector step;      ///< d
  Vector weights;   ///< w + d
  Vector gradient;  ///< Without the term H d.
  Vector ridge;     ///< Added to the diagonal of H.
};

/// A change of d within a face. A weight w that reaches 0 changes by exactly -w.
struct FaceStep {
  Vector change;  ///< Empty if there is none.
  double decrease = 0.0;
};

/// H = X' D X - T m m' on some columns of X, where T is the sum of the curvatures D_i, and m holds
/// the columns' means under D for a free intercept and is 0 otherwise. Subtracting T m m' amounts
/// to minimizing over the intercept. It also tracks the product H d, from d = 0.
class Hessian {
 public:
  virtual ~Hessian() = default;

  /// Returns the change of d_k for a coordinate k and (H d)_k. Any thread may call it.
  using StepRule = std::function<double(Index coordinate, double product)>;

  /// What the rule received and returned.
  struct Visit {
    double product = 0.0;
    double change = 0.0;
  };

  /// Changes d_k for each k of `order` in turn, and records that at the same index of `visits`.
  virtual void sweep(std::span<const Index> order, const StepRule& rule, std::span<Visit> visits,
                     const Executor& executor) = 0;

  /// Follows each sweep of coordinate descent, to speed it up on correlated columns. The change is
  /// added to d.
  [[nodiscard]] virtual FaceStep accelerate(const Face& face, const Executor& executor) = 0;

  [[nodiscard]] Vector compute_diagonal() const {
    return (uncentered_diagonal - (total_curvature * means.cwiseAbs2())).cwiseMax(0.0);
  }

  /// What to add to the diagonal to dominate its rounding error.
  [[nodiscard]] Vector compute_damping() const {
    return (2e-15 * uncentered_diagonal).cwiseMax(1e-100);
  }

  Vector uncentered_diagonal;    ///< The diagonal of X' D X.
  Vector means;                  ///< m
  double total_curvature = 0.0;  ///< T
  double work = 0.0;             ///< The work so far, in the units of Executor.
  double entries_read = 0.0;     ///< The entries of X read so far.
};

}  // namespace swiftmargin::proximal_newton

#pragma once

#include <functional>
#include <vector>

#include "problem/multiclass/problem.hpp"
#include "solvers/proximal_newton/compact_matrix.hpp"
#include "solvers/proximal_newton/hessian.hpp"

namespace swiftmargin::proximal_newton {

/// One class's weight of one column.
struct ClassCoordinate {
  Index column;  ///< A row of the CompactMatrix.
  Index label;
};

/// The Hessian of a smooth vector loss, on which a coordinate costs one column of X.
///
/// Free intercepts are further coordinates that a Subproblem does not see: `accelerate` minimizes
/// over them. A column without zeros is centered, so its step also moves its class's intercept.
class MulticlassHessian final : public Hessian {
 public:
  /// Only the first `weight_count` of `coordinates` are visible. The others are free intercepts,
  /// one for each class in order. It borrows `columns` and `coordinates`.
  MulticlassHessian(const CompactMatrix& columns, std::span<const ClassCoordinate> coordinates,
                    Index weight_count, const multiclass::LabeledRows& rows,
                    const multiclass::RowValues& probabilities, const Executor& executor);

  void sweep(std::span<const Index> order, const StepRule& rule, std::span<Visit> visits,
             const Executor& executor) override;

  /// After every few sweeps, also minimizes over the face: directly if it is small, and otherwise
  /// by conjugate gradients.
  FaceStep accelerate(const Face& face, const Executor& executor) override;

  /// The gradient of the data term along every coordinate.
  [[nodiscard]] const Vector& get_gradient() const { return gradient_; }

  /// The change of the scores so far, with a column for each class.
  [[nodiscard]] const Eigen::ArrayXXd& get_score_changes() const { return changes_.values; }

  /// Appends the change of each free intercept to the `step` of the visible coordinates, and
  /// returns the derivative of the data term along it.
  double complete_step(Vector& step) const;

  /// Returns a function that solves with this Hessian plus that of `penalty`, on all coordinates
  /// without centering. It borrows this object, and is empty if there are too many coordinates.
  [[nodiscard]] std::function<Vector(Vector)> create_solver(const Penalty& penalty,
                                                            const Executor& executor);

 private:
  struct ScoreChanges {
    Eigen::ArrayXXd values;
    Eigen::ArrayXd means;  ///< Of each row, under its probabilities.
  };

  [[nodiscard]] ScoreChanges create_zero_changes() const;
  [[nodiscard]] double multiply(const ScoreChanges& changes, Index coordinate);
  void add(ScoreChanges& changes, Index coordinate, double change);
  double get_product(Index coordinate) { return multiply(changes_, coordinate); }
  void add_change(Index coordinate, double change) { add(changes_, coordinate, change); }
  void count_entries(Index entry_count);

  /// Adds the change of the intercepts that the steps of centered columns imply.
  void uncenter_step(Vector& step) const;

  /// Returns the decrease.
  double sweep_intercepts();
  [[nodiscard]] FaceStep minimize_on_face(const Face& face, const Executor& executor);

  const CompactMatrix& columns_;
  std::span<const ClassCoordinate> coordinates_;
  Index weight_count_;

  // A column for each class.
  Eigen::ArrayXXd probabilities_;
  Eigen::ArrayXXd weighted_probabilities_;
  ScoreChanges changes_;

  // For every coordinate.
  Vector centers_;
  Vector gradient_;
  Vector diagonal_;

  Vector intercept_step_;
  int sweep_count_ = 0;
};

}  // namespace swiftmargin::proximal_newton

#pragma once

#include <span>
#include <vector>

#include "solvers/proximal_newton/incremental_gram.hpp"

namespace swiftmargin::proximal_newton {

/// The Cholesky factor of a Gram matrix plus a diagonal ridge, on a changing set of coordinates.
///
/// Adding or removing one of k coordinates takes O(k^2). The factor outlives a subproblem, and is
/// reused while its part of the matrix and of the ridge changes only by a common factor.
class CholeskyFactor {
 public:
  /// How to obtain the factor for some coordinates.
  struct Plan {
    std::vector<Index> coordinates;  ///< In the factor's order: those that it has come first.
    std::vector<Index> sources;      ///< The present index of each of those, increasing.
    double work = 0.0;
  };

  /// `ridge` is indexed by coordinate.
  [[nodiscard]] Plan create_plan(const IncrementalGram& gram, std::vector<Index> coordinates,
                                 const Vector& ridge) const;

  /// Raises the ridge where rounding has made the matrix indefinite. Returns whether it succeeded.
  [[nodiscard]] bool update(const Plan& plan, const IncrementalGram& gram, const Vector& ridge,
                            const Executor& executor);

  /// Replaces a row and its column by those of the identity. Later indices do not change.
  void remove_coordinate(Index index);

  /// (H + ridge)^-1 rhs, in the order of the plan.
  [[nodiscard]] Vector solve(const Vector& rhs) const;

 private:
  using MatrixView = Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>;
  static constexpr Index kRemoved = -1;

  [[nodiscard]] Index size() const { return std::ssize(columns_); }
  [[nodiscard]] MatrixView get_matrix() {
    return {values_.data(), size(), size(), Eigen::OuterStride<>(stride_)};
  }

  /// Moves the rows and columns `sources` to the front, and makes room for `new_size` of them.
  void compact(const std::vector<Index>& sources, Index new_size);

  Buffer<double> values_;  ///< The lower triangle. It is that of H + ridge divided by `scale_`.
  Index stride_ = 0;
  std::vector<Index> columns_;  ///< Each coordinate's index in the model, or kRemoved.
  std::vector<double> ridge_;   ///< Divided by `scale_`.
  double scale_ = 1.0;
  Index gram_version_ = -1;
};

}  // namespace swiftmargin::proximal_newton

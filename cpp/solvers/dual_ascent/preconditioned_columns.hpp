#pragma once

#include <memory>
#include <vector>

#include "base/pack.hpp"
#include "matrix/statistics.hpp"
#include "solvers/dual_ascent/column_preconditioner.hpp"

namespace swiftmargin::dual_ascent {

/// The proximal terms of column_preconditioner.hpp, with their centers for kLanes problems.
template <int kLanes>
class PreconditionedColumns {
 public:
  using P = Pack<kLanes>;
  using Coordinates = std::vector<P>;  ///< One for each dominant column.

  PreconditionedColumns(const ProblemSet& problems, const Executor& executor)
      : problems_(problems), scales_(problems.inverse_column_weights()) {
    auto dominant = DominantColumns::find(problems, executor);
    if (!dominant) return;
    dominant_ = std::make_unique<DominantColumns>(std::move(*dominant));
    coordinates.assign(dominant_->size(), P::Zero());
    dominant_centers_ = coordinates;
    copy_scales();
    for (const Index column : dominant_->columns) own_scales_[column] = 0.0;
  }

  [[nodiscard]] bool is_active() const { return !own_scales_.empty(); }
  [[nodiscard]] const DominantColumns* get_dominant() const { return dominant_.get(); }

  [[nodiscard]] std::span<const Index> get_dominant_columns() const {
    return dominant_ ? dominant_->columns : std::span<const Index>();
  }

  /// What a step multiplies its row by: 1 / (h + M), and 0 in dominant columns. Empty for ones.
  [[nodiscard]] std::span<const double> get_scales() const { return scales_; }

  /// The score that `values`, such as `coordinates`, give the row.
  [[nodiscard]] P multiply_features(Index row, const Coordinates& values) const {
    P product = P::Zero();
    for (Index index = 0; index < std::ssize(values); ++index)
      product += dominant_->features(index, row) * values[index];
    return product;
  }

  void add_features(Index row, const P& multiple, Coordinates& values) const {
    for (Index index = 0; index < std::ssize(values); ++index)
      values[index] += dominant_->features(index, row) * multiple;
  }

  /// Each row's squared norm under the scales, plus that of its features.
  [[nodiscard]] std::vector<double> compute_squared_norms(const Executor& executor) const {
    auto norms =
        compute_scaled_squared_norms(problems_.matrix(), problems_.rows(), scales_, executor);
    for (const Index row : dominant_ ? problems_.rows() : RowIndices())
      norms[row] += dominant_->features.col(row).squaredNorm();
    return norms;
  }

  [[nodiscard]] Vector get_dominant_weights(int lane) const {
    Vector values(std::ssize(coordinates));
    for (Index index = 0; index < values.size(); ++index) values[index] = coordinates[index][lane];
    return dominant_->to_weights(values);
  }

  /// Starts a lane from those weights, in which the dual variables have yet to be added.
  void set_dominant_center(int lane, const Vector& weights) {
    const Vector center = dominant_->to_coordinates(weights);
    const Vector start = center - (dominant_->whitened_penalty * center);
    for (Index index = 0; index < center.size(); ++index) {
      dominant_centers_[index][lane] = center[index];
      coordinates[index][lane] = start[index];
    }
  }

  /// u = F' theta + (I - whitened_penalty) z, so moving z to u moves u as well.
  void recenter_dominant_columns() {
    const Coordinates previous = std::exchange(dominant_centers_, coordinates);
    for (Index source = 0; source < std::ssize(previous); ++source) {
      const P move = dominant_centers_[source] - previous[source];
      coordinates[source] += move;
      for (Index index = 0; index < std::ssize(previous); ++index)
        coordinates[index] -= dominant_->whitened_penalty(index, source) * move;
    }
  }

  /// Adds the diagonal term, centered on the current weights. Returns whether it is worth having.
  template <class Element>
  bool add_diagonal_term(const Buffer<Element>& weights, RowIndices rows,
                         std::span<const double> squared_norms, bool has_frequent_columns,
                         const Executor& executor) {
    auto term = DiagonalProximalTerm::find(problems_, rows, squared_norms, scales_,
                                           has_frequent_columns, executor);
    if (!term) return false;
    diagonal_ = std::move(*term);
    copy_scales();
    for (Index index = 0; index < std::ssize(diagonal_.columns); ++index) {
      const Index column = diagonal_.columns[index];
      own_scales_[column] =
          1.0 / (problems_.penalty().get_column_weight(column) + diagonal_.strengths[index]);
      diagonal_centers_.push_back(convert<double>(weights[column]));
    }
    return true;
  }

  /// Moves the centers to the weights, and multiplies the strengths by `factor`. Each weight stays
  /// the proximal operator of X' theta at its center.
  template <class Element>
  void recenter_diagonal_term(Buffer<Element>& weights, double factor) {
    const Penalty& penalty = problems_.penalty();
    for (Index index = 0; index < std::ssize(diagonal_.columns); ++index) {
      const Index column = diagonal_.columns[index];
      double& strength = diagonal_.strengths[index];
      const P weight = convert<double>(weights[column]);
      const P move = weight - std::exchange(diagonal_centers_[index], weight);
      const P product = (penalty.get_column_weight(column) * weight) + (strength * move);
      strength *= factor;
      own_scales_[column] = 1.0 / (penalty.get_column_weight(column) + strength);
      for (int lane = 0; lane < kLanes; ++lane) {
        weights[column][lane] = static_cast<typename Element::Scalar>(
            penalty.apply_proximal_operator(column, product[lane], weight[lane], strength));
      }
    }
  }

  /// The diagonal term's part of ||h w - X' theta||, which is the norm of its gradient.
  template <class Element>
  [[nodiscard]] P compute_distance(const Buffer<Element>& weights) const {
    P sum = P::Zero();
    for (Index index = 0; index < std::ssize(diagonal_.columns); ++index) {
      const Index column = diagonal_.columns[index];
      const P gradient = diagonal_.strengths[index] *
                         (convert<double>(weights[column]) - diagonal_centers_[index]);
      sum += gradient.square() / problems_.penalty().get_column_weight(column);
    }
    return sum.sqrt();
  }

  Coordinates coordinates;  ///< u

 private:
  void copy_scales() {
    if (is_active()) return;
    own_scales_.assign(scales_.begin(), scales_.end());
    own_scales_.resize(problems_.matrix().n_columns, 1.0);
    scales_ = own_scales_;
  }

  const ProblemSet& problems_;
  std::unique_ptr<DominantColumns> dominant_;  ///< Null if and only if `coordinates` is empty.
  Coordinates dominant_centers_;
  DiagonalProximalTerm diagonal_;
  std::vector<P> diagonal_centers_;
  AlignedVector<double> own_scales_;
  std::span<const double> scales_;
};

}  // namespace swiftmargin::dual_ascent

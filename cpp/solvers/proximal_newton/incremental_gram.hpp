#pragma once

#include <span>
#include <vector>

#include "solvers/proximal_newton/working_set.hpp"

namespace swiftmargin::proximal_newton {

/// The leading dimension of a square matrix that may grow. It is odd, which keeps a row's entries
/// in different cache sets.
[[nodiscard]] inline Index choose_stride(Index size) { return (2 * ((5 * size + 7) / 8)) + 1; }

/// The matrix H of hessian.hpp on some columns of a working set.
///
/// While the curvatures change only by a common factor, as those of the squared loss do along a
/// path, it keeps its entries and computes only those of new columns.
class IncrementalGram {
 public:
  /// How to obtain the matrix for some slots.
  struct Plan {
    std::vector<Index> slots;  ///< The slot of each coordinate.

    /// Coordinate k < sources.size() reuses stored coordinate sources[k]. The others are computed.
    std::vector<Index> sources;

    double scale = 1.0;       ///< The curvatures divided by those of the stored entries.
    bool reads_rows = false;  ///< Whether to recompute all entries, from a row-major copy.
    double work = 0.0;        ///< Infinite if the matrix would be too large.
  };

  /// Covers `slots`, and those of `optional_slots` whose entries are already known.
  [[nodiscard]] Plan create_plan(const WorkingSet& working_set, const std::vector<Index>& slots,
                                 const std::vector<Index>& optional_slots,
                                 const Vector& curvatures) const;

  /// Returns the number of entries of X that it read.
  double update(const Plan& plan, WorkingSet& working_set, const Vector& curvatures,
                bool has_free_intercept, const Executor& executor);

  /// The factor by which to multiply the matrix, its diagonal and the total curvature.
  [[nodiscard]] double get_scale() const { return scale_; }

  /// Changes whenever the matrix is recomputed.
  [[nodiscard]] Index get_version() const { return version_; }

  /// The index in the model of each coordinate.
  [[nodiscard]] std::span<const Index> get_columns() const { return columns_; }

  [[nodiscard]] auto get_column(Index index) const {
    return Vector::Map(&values_[index * stride_], size());
  }
  [[nodiscard]] const Vector& get_uncentered_diagonal() const { return uncentered_diagonal_; }
  [[nodiscard]] const Vector& get_means() const { return means_; }
  [[nodiscard]] double get_total_curvature() const { return total_curvature_; }

 private:
  [[nodiscard]] Index size() const { return std::ssize(columns_); }
  [[nodiscard]] double& get_entry(Index row, Index column) {
    return values_[(column * stride_) + row];
  }

  /// The factor by which `curvatures` are a multiple of the stored ones, or 0 if there is none.
  [[nodiscard]] double find_scale(const Vector& curvatures) const;

  /// Moves the coordinates `sources` to the front, and reserves storage for `new_size` coordinates.
  void rearrange(const std::vector<Index>& sources, Index new_size);

  void compute_from_rows(const Dataset& data, bool has_free_intercept, const Executor& executor);

  /// Computes the coordinates from `begin` to the end of `slots`.
  void compute_columns(const CompactMatrix& columns, RowIndices slots, Index begin,
                       bool has_free_intercept, const Executor& executor);

  std::vector<Index> columns_;
  Index version_ = 0;
  Buffer<double> values_;
  Index stride_ = 0;
  Vector curvatures_;
  Vector uncentered_diagonal_;
  Vector means_;
  double total_curvature_ = 0.0;
  double scale_ = 1.0;
};

}  // namespace swiftmargin::proximal_newton

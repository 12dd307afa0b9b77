#pragma once

#include <Eigen/Core>
#include <vector>

#include "matrix/dataset.hpp"
#include "penalties/penalty.hpp"
#include "problem/row_state.hpp"

namespace swiftmargin {

/// Rows, each with its curvature or with a change of it.
struct HessianRows {
  std::vector<Index> rows;
  std::vector<double> curvatures;
};

/// The Gram matrix of DataTerm::compute_gram. An update reads only rows whose curvature changed.
class GramCache {
 public:
  GramCache(const Dataset& data, const Penalty& penalty) : data_(data), penalty_(penalty) {}

  GramResult update(const RowState& state, const GramRequest& request, const Executor& executor);

 private:
  /// Updates `included_`, and returns the changes to its curvatures.
  HessianRows merge_curvatures(const RowState& state, double tolerance);

  void add_rows(const HessianRows& rows, const Executor& executor);

  const Dataset& data_;
  Penalty penalty_;
  Eigen::MatrixXd gram_;
  Vector shift_;
  HessianRows included_;  ///< The last rows, and the curvatures that `gram_` has for them.
  Eigen::ArrayXd
      max_diagonal_;  ///< Since `gram_` was zero. Its rounding error is relative to this.
  bool is_float32_ = true;
};

}  // namespace swiftmargin

#pragma once

#include <memory>

#include "matrix/merged_matrix.hpp"
#include "problem/problem.hpp"

namespace swiftmargin::multiclass {

/// The same problems on a MergedMatrix of their rows.
class MergedColumns {
 public:
  /// Returns null unless the penalty is uniform L2, the rounding error is small relative to `tol`,
  /// and merging substantially reduces the size of a large weight matrix.
  [[nodiscard]] static std::unique_ptr<MergedColumns> try_create(const ProblemSet& problems,
                                                                 double tol,
                                                                 const Executor& executor);

  MergedColumns(const ProblemSet& problems, std::unique_ptr<MergedMatrix> matrix,
                const Executor& executor);

  [[nodiscard]] const ProblemSet& problems() const { return problems_; }

  /// An original column's weight is `factor` times that of `column`.
  struct Source {
    Index column;
    double factor;
  };
  [[nodiscard]] Source get_source(Index original_column) const {
    return {matrix_->get_sources()[original_column], matrix_->get_factors()[original_column]};
  }

  /// Bounds the error in the relative duality gap from rounding the merged norms and the weights.
  [[nodiscard]] double bound_gap_error(double objective) const;

 private:
  std::unique_ptr<MergedMatrix> matrix_;
  Dataset data_;
  ProblemSet problems_;
};

}  // namespace swiftmargin::multiclass

#pragma once

#include "matrix/scaled_row.hpp"
#include "solvers/sgd/finite_sum.hpp"
#include "solvers/sgd/iterate.hpp"

namespace swiftmargin::sgd {

/// Scores and updates the iterate of a FiniteSum for one row, in O(nonzeros of the row).
/// See FiniteSum::get_iterate_size for the layout of the iterate.
class RowUpdater {
 public:
  explicit RowUpdater(const FiniteSum& objective)
      : preconditioner_(objective.get_preconditioner()),
        intercept_index_(objective.get_matrix().n_columns) {}

  /// The score at zeta of the stream's current row.
  template <class Stream>
  [[nodiscard]] double compute_score(const Iterate& iterate, const Stream& stream,
                                     const RowTerm& term) const {
    const double product = iterate.dot_zeta(stream);
    if (!preconditioner_.has_intercept()) return product;
    return product + (iterate.get_zeta(intercept_index_) -
                      (term.mean_projection * iterate.get_zeta(intercept_index_ + 1)));
  }

  /// Passes factor * P (x, 1) = factor * (D x - D m, m . D m + c^2 - x . D m) to the iterate.
  template <class Row>
  void apply_update(Iterate& iterate, const Row& row, const RowTerm& term, double factor) const {
    if (preconditioner_.column_scales.empty()) {
      iterate.apply_update(row, factor);
    } else {
      iterate.apply_update(ScaledRow(row, preconditioner_.column_scales.data()), factor);
    }
    if (!preconditioner_.has_intercept()) return;
    iterate.apply_update_at(intercept_index_,
                            factor * (preconditioner_.intercept_diagonal - term.mean_projection));
    iterate.apply_update_at(intercept_index_ + 1, factor);
  }

 private:
  const DiagonalPreconditioner& preconditioner_;
  Index intercept_index_;
};

}  // namespace swiftmargin::sgd

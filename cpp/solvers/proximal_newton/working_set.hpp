#pragma once

#include <optional>
#include <vector>

#include "problem/problem.hpp"
#include "problem/row_state.hpp"
#include "solvers/proximal_newton/compact_matrix.hpp"

namespace swiftmargin::proximal_newton {

/// The columns that have a non-zero weight or are nearly violated; see PrimalDualPair::columns.
struct ColumnScan {
  std::vector<Index> columns;  ///< Increasing.
  std::vector<ColumnPair> pairs;
};

/// Scores all columns against the duals of `state`, in one pass over X.
[[nodiscard]] ColumnScan scan_columns(const ProblemSet& problems, const RowState& state,
                                      const Vector& model, const Executor& executor);

/// A column-major copy of the columns whose weights may change. Each has a slot. A penalized
/// intercept is the weight of a column of ones, which always has slot 0.
///
/// With a free intercept, a column whose mean dominates its spread is stored minus an offset, and
/// the products below are with the stored columns. That is a change of variables: the intercept of
/// the stored columns is b + offsets . w.
class WorkingSet {
 public:
  WorkingSet(const ProblemSet& problems, const Executor& executor);

  /// Continues with problems that differ from the earlier ones only in C.
  void set_problems(const ProblemSet& problems);

  struct Update {
    bool is_complete = false;  ///< Whether it has every column that violates optimality.
    double passes = 0.0;       ///< Over X.
  };

  /// Takes the support and the highest-scoring other columns, unless no violated one is missing.
  Update update(const ColumnScan& scan, const Executor& executor);

  [[nodiscard]] Index size() const { return std::ssize(columns_); }

  /// The index in the model of each slot's weight.
  [[nodiscard]] std::span<const Index> get_columns() const { return columns_; }

  /// The penalty's h for each slot.
  [[nodiscard]] std::span<const double> get_column_weights() const { return column_weights_; }

  /// What was subtracted from each slot's column. It is at most twice any of its entries.
  [[nodiscard]] auto get_offsets() const { return Vector::Map(offsets_.data(), size()); }

  /// Has a row for each slot, and a column for each of ProblemSet::rows.
  [[nodiscard]] const CompactMatrix& get_matrix() const { return matrix_; }

  /// X' values, by slot.
  [[nodiscard]] Vector multiply_transposed(const Eigen::ArrayXd& values,
                                           const Executor& executor) const;

  /// scores += X weights, for weights by slot. Returns the number of entries that it read.
  Index add_product(const Vector& weights, Eigen::ArrayXd& scores, const Executor& executor) const;

  /// The columns of `slots` in row-major order. The copy is kept until they or the set change.
  [[nodiscard]] const Dataset& get_row_major_copy(const std::vector<Index>& slots,
                                                  const Executor& executor);

 private:
  /// The columns to hold, increasing.
  [[nodiscard]] std::vector<Index> select_columns(const ColumnScan& scan, bool& is_complete);

  const ProblemSet* problems_ = nullptr;
  CompactMatrix matrix_;
  std::vector<Index> columns_;
  std::vector<Index> slots_;  ///< 0 to size() - 1.
  std::vector<double> column_weights_;
  std::vector<double> offsets_;
  Index min_size_ = 0;
  std::vector<Index> largest_columns_;  ///< Always held. Increasing.

  std::vector<Index> copied_slots_;
  std::optional<CompactMatrix> row_major_copy_;
  std::optional<Dataset> row_major_data_;
};

}  // namespace swiftmargin::proximal_newton

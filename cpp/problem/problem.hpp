#pragma once

#include <span>
#include <vector>

#include "losses/loss.hpp"
#include "matrix/dataset.hpp"
#include "penalties/penalty.hpp"
#include "problem/sums.hpp"

// A problem is to minimize, over weights w and an intercept b,
//
//     P(w, b) = R(w, b) + sum of c_i l(x_i . w + b, y_i),
//
// for a Penalty R, a ScalarLoss l and costs c_i. Each row has a dual variable theta_i = c_i t_i.
// At the optimum, the gradient of R is the sum of theta_i (x_i, 1).
namespace swiftmargin {

/// The targets of several problems, borrowed.
struct Targets {
  Index problem_count = 0;

  /// For regression, each problem's targets in turn. Otherwise empty, and problem k has y = +1 in
  /// the rows listed from `positive_offsets[k]` up to `positive_offsets[k + 1]`, else -1.
  std::span<const double> values;
  std::span<const Index> positive_offsets;
  RowIndices positive_rows;
  std::span<const double> positive_factors;  ///< Multiplies the costs of a problem's positives.

  [[nodiscard]] bool is_binary() const { return !positive_offsets.empty(); }
  [[nodiscard]] RowIndices get_positive_rows(Index problem) const {
    return positive_rows.subspan(positive_offsets[problem],
                                 positive_offsets[problem + 1] - positive_offsets[problem]);
  }
  [[nodiscard]] double get_positive_factor(Index problem) const {
    return is_binary() ? positive_factors[problem] : 1.0;
  }
};

/// Problems that share X, the loss, the penalty and the rows' costs: one for each class, label or
/// output. It borrows its arguments.
class ProblemSet {
 public:
  ProblemSet(const Dataset& data, const Targets& targets, std::span<const double> row_costs,
             const Loss& loss, const Penalty& penalty, const Executor& executor);

  [[nodiscard]] const Dataset& data() const { return data_; }
  [[nodiscard]] const Matrix& matrix() const { return data_.matrix(); }
  [[nodiscard]] const Targets& targets() const { return targets_; }
  [[nodiscard]] const Loss& loss() const { return loss_; }
  [[nodiscard]] const Penalty& penalty() const { return penalty_; }
  [[nodiscard]] Index size() const { return targets_.problem_count; }

  /// The rows with a positive cost, increasing. Solvers read no others.
  [[nodiscard]] RowIndices rows() const { return rows_; }

  // Indexed by row.
  [[nodiscard]] std::span<const double> row_costs() const { return row_costs_; }
  [[nodiscard]] std::span<const double> squared_norms() const {
    return penalty_.is_uniform() ? data_.squared_norms() : scaled_squared_norms_;
  }

  /// 1 / h_j, or empty for a uniform penalty.
  [[nodiscard]] std::span<const double> inverse_column_weights() const {
    return inverse_column_weights_;
  }

  [[nodiscard]] Index max_row_size() const { return max_row_size_; }

  /// One problem's target for each of `rows()`.
  void copy_targets(Index problem, std::span<double> destination) const;

  /// The fields that do not depend on the targets.
  [[nodiscard]] const DataSummary& get_shared_summary() const { return shared_summary_; }

  /// Takes time proportional to the number of positives for a binary problem.
  [[nodiscard]] DataSummary summarize(Index problem) const;

 private:
  const Dataset& data_;
  Targets targets_;
  std::span<const double> row_costs_;
  Loss loss_;
  Penalty penalty_;
  std::vector<Index> rows_;
  std::vector<Index> positions_;  ///< Each row's position in `rows_`, or -1.
  std::vector<double> inverse_column_weights_;
  std::vector<double> scaled_squared_norms_;
  Index max_row_size_ = 0;
  DataSummary shared_summary_;
};

/// The summary of `row_count` rows of `matrix` with the fields for sizes and work.
[[nodiscard]] DataSummary summarize_size(const Matrix& matrix, Index row_count);

}  // namespace swiftmargin

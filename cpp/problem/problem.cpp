#include "problem/problem.hpp"

#include <algorithm>

#include "matrix/gram.hpp"
#include "matrix/statistics.hpp"

namespace swiftmargin {
namespace {

/// The most entries in any of `rows`. Counting those of a column-major matrix would take a pass.
Index bound_row_size(const Matrix& matrix, RowIndices rows) {
  if (matrix.is_column_major) return matrix.n_columns;
  return matrix.visit([&](const auto& view) {
    Index size = 0;
    for (const Index row : rows) size = std::max(size, view.row(row).size);
    return size;
  });
}

}  // namespace

DataSummary summarize_size(const Matrix& matrix, Index row_count) {
  const auto count = static_cast<double>(row_count);
  return {.row_count = count,
          .entry_count = count * matrix.get_entries_per_row(),
          .pass_work = count * matrix.estimate_row_work(),
          .gram_work = count * estimate_gram_work_per_row(matrix, true)};
}

ProblemSet::ProblemSet(const Dataset& data, const Targets& targets,
                       std::span<const double> row_costs, const Loss& loss, const Penalty& penalty,
                       const Executor& executor)
    : data_(data),
      targets_(targets),
      row_costs_(row_costs),
      loss_(loss),
      penalty_(penalty),
      positions_(data.n_rows(), -1) {
  rows_.reserve(data.n_rows());
  for (Index row = 0; row < data.n_rows(); ++row) {
    if (!(row_costs[row] > 0.0)) continue;
    positions_[row] = std::ssize(rows_);
    rows_.push_back(row);
  }
  max_row_size_ = bound_row_size(matrix(), rows_);
  if (!penalty.is_uniform()) {
    for (const double weight : penalty.column_weights)
      inverse_column_weights_.push_back(1.0 / weight);
    scaled_squared_norms_ =
        compute_scaled_squared_norms(matrix(), rows_, inverse_column_weights_, executor);
  }
  DataSummary summary = summarize_size(matrix(), std::ssize(rows_));
  const auto norms = squared_norms();
  for (const Index row : rows_) {
    summary.total_cost += row_costs[row];
    summary.weighted_squared_norm_sum += row_costs[row] * norms[row];
  }
  shared_summary_ = summary;
}

void ProblemSet::copy_targets(Index problem, std::span<double> destination) const {
  if (!targets_.is_binary()) {
    const auto values = targets_.values.subspan(problem * data_.n_rows());
    std::ranges::transform(rows_, destination.begin(), [&](Index row) { return values[row]; });
    return;
  }
  std::fill_n(destination.begin(), rows_.size(), -1.0);
  for (const Index row : targets_.get_positive_rows(problem)) {
    if (positions_[row] >= 0) destination[positions_[row]] = 1.0;
  }
}

DataSummary ProblemSet::summarize(Index problem) const {
  DataSummary summary = shared_summary_;
  if (!targets_.is_binary()) {
    const auto values = targets_.values.subspan(problem * data_.n_rows());
    for (const Index row : rows_) {
      summary.weighted_target_sum += row_costs_[row] * values[row];
      summary.min_target = std::min(summary.min_target, values[row]);
      summary.max_target = std::max(summary.max_target, values[row]);
    }
    return summary;
  }
  double positive_cost = 0.0;
  double positive_count = 0.0;
  for (const Index row : targets_.get_positive_rows(problem)) {
    positive_cost += row_costs_[row];
    positive_count += row_costs_[row] > 0.0 ? 1.0 : 0.0;
  }
  const double negative_cost = std::max(summary.total_cost - positive_cost, 0.0);
  positive_cost *= targets_.positive_factors[problem];
  summary.total_cost = positive_cost + negative_cost;
  summary.weighted_target_sum = positive_cost - negative_cost;
  summary.min_target = positive_count < summary.row_count ? -1.0 : 1.0;
  summary.max_target = positive_cost > 0.0 ? 1.0 : -1.0;
  return summary;
}

}  // namespace swiftmargin

#include "problem/multiclass/merged_columns.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "matrix/compensated.hpp"

namespace swiftmargin::multiclass {
namespace {

/// The copy takes 12 bytes for each entry, and must be smaller than the memory that it saves.
constexpr Index kMaxEntriesPerWeight = 1;

/// Bounds the sum of c_i ||x_i||, by Cauchy-Schwarz.
double bound_norm_sum(const ProblemSet& problems) {
  const DataSummary& data = problems.get_shared_summary();
  return std::ranges::max(problems.targets().positive_factors) *
         std::sqrt(data.total_cost * data.weighted_squared_norm_sum);
}

}  // namespace

std::unique_ptr<MergedColumns> MergedColumns::try_create(const ProblemSet& problems, double tol,
                                                         const Executor& executor) {
  if (!problems.penalty().is_uniform() || problems.penalty().has_l1_term() ||
      bound_norm_sum(problems) > 1e11 * tol) {
    return nullptr;
  }
  const Index max_entry_count =
      kMaxEntriesPerWeight * problems.size() * problems.matrix().n_columns;
  auto matrix = MergedMatrix::try_create(problems.data(), problems.rows(), problems.size(),
                                         max_entry_count, executor);
  return matrix ? std::make_unique<MergedColumns>(problems, std::move(matrix), executor) : nullptr;
}

MergedColumns::MergedColumns(const ProblemSet& problems, std::unique_ptr<MergedMatrix> matrix,
                             const Executor& executor)
    : matrix_(std::move(matrix)),
      data_(matrix_->get_matrix(), executor),
      problems_(data_, problems.targets(), problems.row_costs(), problems.loss(),
                problems.penalty(), executor) {}

double MergedColumns::bound_gap_error(double objective) const {
  // A score's error is a few ulps of ||x|| ||w||, and a loss's is twice that. Both the model and
  // the optimum have ||w||^2 <= 2 objective.
  return bound_sum_error(4.0) *
         (4.0 + (4.0 * bound_norm_sum(problems_) * std::sqrt(2.0 / objective)));
}

}  // namespace swiftmargin::multiclass

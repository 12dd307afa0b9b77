#include "solvers/proximal_newton/working_set.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "matrix/products.hpp"
#include "problem/duality_gap.hpp"

namespace swiftmargin::proximal_newton {
namespace {

/// Each update costs passes over X, which are worth more than a few columns too many.
constexpr Index kMinSparseSize = 2000;
constexpr Index kMinDenseSize = 200;
constexpr Index kSupportFactor = 3;

/// The sparse columns of the largest norms, such as stop words, estimated from a sample of rows.
/// Their scores change the most, so a low one does not show that they will stay at 0.
std::vector<Index> find_largest_columns(const ProblemSet& problems, const Executor& executor) {
  constexpr Index kSampleSize = 500;
  constexpr Index kCount = 200;
  const Matrix& matrix = problems.matrix();
  if (matrix.is_dense()) return {};
  const Index row_count = std::ssize(problems.rows());
  std::vector<Index> rows(std::min(kSampleSize, row_count));
  for (Index index = 0; index < std::ssize(rows); ++index) {
    rows[index] = problems.rows()[index * row_count / std::ssize(rows)];
  }
  Buffer<double> squares(matrix.n_columns);
  add_squares(matrix, rows, std::vector(rows.size(), 1.0).data(), squares.span(), executor);
  std::vector<Index> columns;
  for (Index column = 0; column < matrix.n_columns; ++column) {
    if (squares[column] > 0.0) columns.push_back(column);
  }
  if (std::ssize(columns) <= kCount) return columns;
  std::ranges::nth_element(columns, columns.begin() + kCount, std::greater(), [&](Index column) {
    return squares[column] / problems.penalty().get_column_weight(column);
  });
  columns.resize(kCount);
  std::ranges::sort(columns);
  return columns;
}

}  // namespace

ColumnScan scan_columns(const ProblemSet& problems, const RowState& state, const Vector& model,
                        const Executor& executor) {
  const Penalty& penalty = problems.penalty();
  const DualScaling scaling = compute_dual_scaling(state.sum_duals(), penalty.intercept);
  const Eigen::ArrayXd duals =
      (scaling.positive * state.duals.max(0.0)) + (scaling.negative * state.duals.min(0.0));
  Buffer<double> products(problems.matrix().n_columns);
  add_transposed(problems.matrix(), state.rows, duals.data(), products.span(), executor);

  ColumnScan scan;
  const double max_unlisted = kListedProductRatio * penalty.l1_ratio;
  for (Index column = 0; column < products.size(); ++column) {
    const double scale = penalty.get_column_scale(column);
    if (model[column] == 0.0 && std::abs(products[column]) <= max_unlisted * scale) continue;
    scan.columns.push_back(column);
    scan.pairs.push_back({scale * model[column], products[column] / scale});
  }
  return scan;
}

WorkingSet::WorkingSet(const ProblemSet& problems, const Executor& executor)
    : matrix_(problems.matrix().is_dense(), std::ssize(problems.rows())),
      largest_columns_(find_largest_columns(problems, executor)) {
  set_problems(problems);
  if (problems.penalty().intercept.penalty == 0.0) return;
  matrix_.append_ones();
  columns_ = {problems.matrix().n_columns};
  slots_ = {0};
  offsets_ = {0.0};
  column_weights_ = {problems.penalty().intercept.penalty};
}

void WorkingSet::set_problems(const ProblemSet& problems) {
  problems_ = &problems;
  min_size_ = problems.matrix().is_dense() ? kMinDenseSize : kMinSparseSize;
}

std::vector<Index> WorkingSet::select_columns(const ColumnScan& scan, bool& is_complete) {
  const auto get_score = [&](Index index) {
    const ColumnPair& pair = scan.pairs[index];
    return pair.weight == 0.0 ? std::abs(pair.product) : std::numeric_limits<double>::infinity();
  };
  std::vector<Index> selected(scan.columns.size());
  std::iota(selected.begin(), selected.end(), Index{0});
  const Index support_size =
      std::ranges::count_if(scan.pairs, [](const ColumnPair& pair) { return pair.weight != 0.0; });
  Index size = std::max(min_size_, kSupportFactor * support_size);
  if (!problems_->matrix().is_dense()) {
    // The lower a sparse column scores, the fewer entries it tends to have, and the less it costs.
    const Index violated_count = std::ranges::count_if(
        selected, [&](Index index) { return get_score(index) > problems_->penalty().l1_ratio; });
    size = std::max(size, std::min(violated_count, std::ssize(problems_->rows()) / 2));
  }
  is_complete = true;
  if (size < std::ssize(selected)) {
    std::ranges::nth_element(selected, selected.begin() + size, std::greater(), get_score);
    is_complete = get_score(selected[size]) <= problems_->penalty().l1_ratio;
    selected.resize(size);
    std::ranges::sort(selected);
  }
  // Growth ensures progress even if duplicates of the support fill the set.
  if (!is_complete) min_size_ += min_size_ / 2;
  for (Index& index : selected) index = scan.columns[index];
  std::vector<Index> columns;
  std::ranges::set_union(selected, largest_columns_, std::back_inserter(columns));
  return columns;
}

WorkingSet::Update WorkingSet::update(const ColumnScan& scan, const Executor& executor) {
  std::vector<Index> kept_columns = columns_;
  std::ranges::sort(kept_columns);
  const auto is_missing = [&](Index index) {
    const ColumnPair& pair = scan.pairs[index];
    return (pair.weight != 0.0 || std::abs(pair.product) > problems_->penalty().l1_ratio) &&
           !std::ranges::binary_search(kept_columns, scan.columns[index]);
  };
  if (std::ranges::none_of(std::views::iota(Index{0}, std::ssize(scan.columns)), is_missing)) {
    return {.is_complete = true};
  }

  copied_slots_.clear();
  bool is_complete = false;
  const std::vector<Index> selected = select_columns(scan, is_complete);
  std::vector<Index> kept_slots;
  kept_columns.clear();
  for (Index slot = 0; slot < size(); ++slot) {
    const bool is_intercept = columns_[slot] == problems_->matrix().n_columns;
    if (!is_intercept && !std::ranges::binary_search(selected, columns_[slot])) continue;
    column_weights_[kept_slots.size()] = column_weights_[slot];
    offsets_[kept_slots.size()] = offsets_[slot];
    kept_slots.push_back(slot);
    kept_columns.push_back(columns_[slot]);
  }
  columns_ = kept_columns;
  column_weights_.resize(kept_slots.size());
  offsets_.resize(kept_slots.size());
  matrix_.keep_rows(kept_slots);

  std::ranges::sort(kept_columns);
  std::vector<Index> new_columns;
  std::ranges::set_difference(selected, kept_columns, std::back_inserter(new_columns));
  matrix_.append_transposed(problems_->matrix(), problems_->rows(), new_columns, executor);
  for (const Index column : new_columns) {
    offsets_.push_back(problems_->penalty().intercept.is_free() ? matrix_.center_row(size()) : 0.0);
    columns_.push_back(column);
    column_weights_.push_back(problems_->penalty().get_column_weight(column));
  }
  slots_.resize(size());
  std::iota(slots_.begin(), slots_.end(), Index{0});
  return {is_complete, new_columns.empty() ? 0.0 : 1.0};
}

const Dataset& WorkingSet::get_row_major_copy(const std::vector<Index>& slots,
                                              const Executor& executor) {
  if (row_major_data_ && slots == copied_slots_) return *row_major_data_;
  const Matrix view = matrix_.get_view();
  CompactMatrix& copy = row_major_copy_.emplace(view.is_dense(), std::ssize(slots));
  copy.append_transposed(view, slots, problems_->data().all_rows().first(view.n_columns), executor);
  copied_slots_ = slots;
  return row_major_data_.emplace(copy.get_view(), executor);
}

Vector WorkingSet::multiply_transposed(const Eigen::ArrayXd& values,
                                       const Executor& executor) const {
  Vector products(size());
  multiply(matrix_.get_view(), slots_, values.data(), products.data(), executor);
  return products;
}

Index WorkingSet::add_product(const Vector& weights, Eigen::ArrayXd& scores,
                              const Executor& executor) const {
  std::vector<Index> slots;
  std::ranges::copy_if(slots_, std::back_inserter(slots),
                       [&](Index slot) { return weights[slot] != 0.0; });
  const Vector factors = weights(slots);
  add_transposed(matrix_.get_view(), slots, factors.data(),
                 {scores.data(), problems_->rows().size()}, executor);
  return matrix_.count_entries(slots);
}

}  // namespace swiftmargin::proximal_newton

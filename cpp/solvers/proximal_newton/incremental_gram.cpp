#include "solvers/proximal_newton/incremental_gram.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "matrix/gram.hpp"
#include "matrix/multioutput_products.hpp"

namespace swiftmargin::proximal_newton {
namespace {

/// The Gram matrix may have max(kMaxEntries, 2 * the entry count of its columns of X) entries.
constexpr Index kMaxEntries = Index{2048} * 2048;

/// The relative tolerance for equal curvatures. It also bounds the relative error of H.
constexpr double kCurvatureTolerance = 1e-9;

/// The shape of the matrix whose rows are `slots` of `columns`.
Matrix get_shape(const CompactMatrix& columns, RowIndices slots) {
  Matrix shape = columns.get_view();
  shape.n_rows = std::ssize(slots);
  shape.n_entries = columns.count_entries(slots);
  return shape;
}

/// A batch's columns are densified, so limit their size to the entry count of `shape`.
Index choose_batch_size(const Matrix& shape) {
  return std::clamp<Index>(shape.n_entries / shape.n_columns, 1, shape.is_dense() ? 96 : 16);
}

double estimate_work_by_row(const CompactMatrix& columns, RowIndices slots,
                            const Vector& curvatures) {
  Matrix shape = get_shape(columns, slots);
  std::swap(shape.n_rows, shape.n_columns);
  const auto hessian_row_count = static_cast<double>((curvatures.array() > 0.0).count());
  return (hessian_row_count * estimate_gram_work_per_row(shape, false)) +
         (4.0 * columns.get_work_per_entry() * static_cast<double>(shape.n_entries));
}

double estimate_work_by_column(const CompactMatrix& columns, RowIndices slots, Index known_count) {
  const Matrix shape = get_shape(columns, slots);
  const Index new_count = shape.n_rows - known_count;
  if (new_count == 0) return 0.0;
  const Index batch_size = std::min(choose_batch_size(shape), new_count);
  const double batch_work = (0.5 * static_cast<double>(shape.n_rows + known_count) *
                             estimate_multioutput_row_work(shape, batch_size)) +
                            (3.0 * static_cast<double>(batch_size * shape.n_columns));
  return batch_work * static_cast<double>(new_count) / static_cast<double>(batch_size);
}

}  // namespace

double IncrementalGram::find_scale(const Vector& curvatures) const {
  if (!(total_curvature_ > 0.0)) return 0.0;
  const double scale = curvatures.sum() / total_curvature_;
  const bool is_multiple = ((curvatures - (scale * curvatures_)).array().abs() <=
                            kCurvatureTolerance * curvatures.array())
                               .all();
  return is_multiple ? scale : 0.0;
}

IncrementalGram::Plan IncrementalGram::create_plan(const WorkingSet& working_set,
                                                   const std::vector<Index>& slots,
                                                   const std::vector<Index>& optional_slots,
                                                   const Vector& curvatures) const {
  const CompactMatrix& columns = working_set.get_matrix();
  const auto is_too_large = [&](const std::vector<Index>& selected) {
    const Index count = std::ssize(selected);
    return count * count > std::max(kMaxEntries, 2 * columns.count_entries(selected));
  };
  Plan by_row{.slots = slots, .sources = {}, .reads_rows = true};
  by_row.work = is_too_large(slots) ? std::numeric_limits<double>::infinity()
                                    : estimate_work_by_row(columns, slots, curvatures);
  const double scale = find_scale(curvatures);
  if (std::isinf(by_row.work) || scale == 0.0) return by_row;

  std::unordered_map<Index, Index> slot_by_column;
  for (const auto* candidates : {&slots, &optional_slots}) {
    for (const Index slot : *candidates) slot_by_column[working_set.get_columns()[slot]] = slot;
  }
  // The last coordinate replaces a removed one, so the others do not move.
  Plan plan{.slots = {}, .sources = {}, .scale = scale};
  Index end = size();
  for (Index index = 0; index < end; ++index) {
    Index source = index;
    while (!slot_by_column.contains(columns_[source]) && --end > index) source = end;
    if (end == index) break;
    plan.sources.push_back(source);
    plan.slots.push_back(slot_by_column.extract(columns_[source]).mapped());
  }
  std::ranges::copy_if(slots, std::back_inserter(plan.slots), [&](Index slot) {
    return slot_by_column.contains(working_set.get_columns()[slot]);
  });
  if (is_too_large(plan.slots)) {
    return optional_slots.empty() ? by_row : create_plan(working_set, slots, {}, curvatures);
  }
  plan.work = estimate_work_by_column(columns, plan.slots, std::ssize(plan.sources));
  return plan.work < by_row.work ? plan : by_row;
}

void IncrementalGram::rearrange(const std::vector<Index>& sources, Index new_size) {
  const Index count = std::ssize(sources);
  std::vector<Index> moved;
  for (Index index = 0; index < count; ++index) {
    if (sources[index] == index) continue;
    moved.push_back(index);
    std::copy_n(&get_entry(0, sources[index]), size(), &get_entry(0, index));
    uncentered_diagonal_[index] = uncentered_diagonal_[sources[index]];
    means_[index] = means_[sources[index]];
  }
  for (Index column = 0; column < count; ++column) {
    for (const Index row : moved) get_entry(row, column) = get_entry(sources[row], column);
  }
  uncentered_diagonal_.conservativeResize(new_size);
  means_.conservativeResize(new_size);
  if (new_size <= stride_) return;
  const Index stride = choose_stride(new_size);
  Buffer<double> values(stride * stride);
  for (Index column = 0; column < count; ++column) {
    std::copy_n(&get_entry(0, column), count, &values[column * stride]);
  }
  values_ = std::move(values);
  stride_ = stride;
}

double IncrementalGram::update(const Plan& plan, WorkingSet& working_set, const Vector& curvatures,
                               bool has_free_intercept, const Executor& executor) {
  const Index new_size = std::ssize(plan.slots);
  rearrange(plan.sources, new_size);
  columns_.clear();
  for (const Index slot : plan.slots) columns_.push_back(working_set.get_columns()[slot]);
  scale_ = plan.scale;
  const CompactMatrix& columns = working_set.get_matrix();
  const Matrix shape = get_shape(columns, plan.slots);
  if (plan.reads_rows) {
    ++version_;
    curvatures_ = curvatures;
    compute_from_rows(working_set.get_row_major_copy(plan.slots, executor), has_free_intercept,
                      executor);
    return static_cast<double>(shape.n_entries);
  }
  const Index batch_size = choose_batch_size(shape);
  double entries_read = 0.0;
  for (Index begin = std::ssize(plan.sources); begin < new_size; begin += batch_size) {
    const auto slots = RowIndices(plan.slots).first(std::min(begin + batch_size, new_size));
    compute_columns(columns, slots, begin, has_free_intercept, executor);
    entries_read += static_cast<double>(columns.count_entries(slots));
  }
  return entries_read;
}

void IncrementalGram::compute_from_rows(const Dataset& data, bool has_free_intercept,
                                        const Executor& executor) {
  std::vector<Index> hessian_rows;
  std::vector<double> factors;
  for (Index row = 0; row < curvatures_.size(); ++row) {
    if (curvatures_[row] == 0.0) continue;
    hessian_rows.push_back(row);
    factors.push_back(curvatures_[row]);
  }
  const Index count = size();
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(count + 1, count + 1);
  add_to_gram(data, hessian_rows, factors.data(), {}, gram, executor);

  total_curvature_ = gram(count, count);
  uncentered_diagonal_ = gram.diagonal().head(count);
  means_.setZero();
  if (has_free_intercept && total_curvature_ > 0.0) {
    means_ = gram.row(count).head(count) / total_curvature_;
  }
  for (Index column = 0; column < count; ++column) {
    for (Index row = column; row < count; ++row) {
      get_entry(row, column) = get_entry(column, row) =
          gram(row, column) - (total_curvature_ * means_[column] * means_[row]);
    }
  }
}

void IncrementalGram::compute_columns(const CompactMatrix& columns, RowIndices slots, Index begin,
                                      bool has_free_intercept, const Executor& executor) {
  // The batch's columns times D are the outputs of a model, whose intercepts stay 0.
  const Index count = std::ssize(slots) - begin;
  Buffer<double> model((curvatures_.size() + 1) * count);
  for (Index output = 0; output < count; ++output) {
    double sum = 0.0;
    columns.visit_row(slots[begin + output], [&](const auto& column) {
      for (Index entry = 0; entry < column.size; ++entry) {
        const Index row = column.column(entry);
        sum += model[(row * count) + output] = curvatures_[row] * column.values[entry];
      }
    });
    means_[begin + output] = has_free_intercept ? sum / total_curvature_ : 0.0;
  }
  const auto store_products = [&](Index row, const Eigen::Ref<Eigen::ArrayXd>& products) {
    if (row >= begin) uncentered_diagonal_[row] = products[row - begin];
    for (Index column = std::max(row, begin); column < begin + count; ++column) {
      get_entry(row, column) = get_entry(column, row) =
          products[column - begin] - (total_curvature_ * means_[column] * means_[row]);
    }
  };
  compute_multioutput_products(
      columns.get_view(), slots,
      {.output_count = count, .model = model.data(), .transform = store_products}, executor);
}

}  // namespace swiftmargin::proximal_newton

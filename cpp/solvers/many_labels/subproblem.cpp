#include "solvers/many_labels/subproblem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "losses/registry.hpp"
#include "matrix/row_kernels.hpp"

namespace swiftmargin::many_labels {
namespace {

using Weight = Pack<1, float>;

/// The fraction of its last step that a coordinate repeats. Above about 0.7, epochs diverge.
constexpr double kMomentum = 0.5;

/// row . weights for a padded row. Independent scalar sums are faster than vectorized gathers.
[[gnu::always_inline]] inline double multiply_padded_row(const SparseRow<float, std::int32_t>& row,
                                                         const float* weights) {
  std::array<float, kBlockEntries> sums{};
  for (Index entry = 0; entry < row.size; entry += kBlockEntries) {
#pragma GCC unroll 8
    for (Index k = 0; k < kBlockEntries; ++k) {
      sums[k] += row.values[entry + k] * weights[row.columns[entry + k]];
    }
    asm volatile("");  // Prevents vectorization across iterations.
  }
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

}  // namespace

Subproblem::Subproblem(const ProblemSet& problems)
    : problems_(problems), local_columns_(problems.matrix().n_columns) {}

void Subproblem::load(const LabelState& label) {
  rows_.clear();
  double total_cost = 0.0;
  double squared_norm_sum = 0.0;
  Index column_count = 1;
  visit_sparse_rows(problems_.matrix(), [&](const auto& view) __attribute__((flatten)) {
    Index end = 0;
    for (const WorkingRow& source : label.rows) {
      const auto row = view.row(source.row);
      // Padding to whole blocks avoids the mispredicted branches of a remainder.
      const Index size = kBlockEntries * ((row.size + kBlockEntries - 1) / kBlockEntries);
      const double squared_norm = problems_.squared_norms()[source.row];
      rows_.push_back(
          {end, end + size, source.target, source.cost, squared_norm, source.dual, 0.0});
      end += size;
      total_cost += source.cost;
      squared_norm_sum += squared_norm;
    }
    entry_columns_.assign(end, 0);
    entry_values_.assign(end, 0.0F);
    columns_.resize(std::min(end, view.n_columns) + 2);
    for (std::size_t position = 0; position < rows_.size(); ++position) {
      const auto row = view.row(label.rows[position].row);
      std::copy_n(row.values, row.size, entry_values_.begin() + rows_[position].begin);
      std::int32_t* const renumbered = entry_columns_.data() + rows_[position].begin;
      for (Index entry = 0; entry < row.size; ++entry) {
        // Without a branch, since whether a column is new is unpredictable.
        std::int32_t& local = local_columns_[row.columns[entry]];
        const bool is_new = local == 0;
        columns_[column_count] = static_cast<std::int32_t>(row.columns[entry]);
        renumbered[entry] = local += static_cast<std::int32_t>(is_new * column_count);
        column_count += static_cast<Index>(is_new);
      }
    }
  });
  columns_.resize(column_count);
  for (Index local = 1; local < column_count; ++local) local_columns_[columns_[local]] = 0;

  const Intercept& intercept = problems_.penalty().intercept;
  augmentation_ = intercept.is_fitted && !intercept.is_free() ? 1.0 / intercept.penalty : 0.0;
  multiplier_ = 0.0;
  if (intercept.is_free()) {
    // Under a strong penalty the duals are small, and need a larger factor to move the intercept.
    augmentation_ =
        std::max(0.05 * squared_norm_sum / static_cast<double>(rows_.size()), 2.0 / total_cost);
    multiplier_ = label.intercept;
  }
  weights_.assign(column_count, 0.0F);
  auto* const weights = reinterpret_cast<Weight*>(weights_.data());
  dual_sum_ = 0.0;
  for (Row& row : rows_) {
    row.curvature = row.cost * (row.curvature + augmentation_);
    if (row.dual == 0.0) continue;
    dual_sum_ += row.cost * row.dual;
    add_scaled(get_entries(row), Weight(static_cast<float>(row.cost * row.dual)), weights);
  }
  order_.resize(rows_.size());
  std::iota(order_.begin(), order_.end(), Index{0});
  shrinking_threshold_ = std::numeric_limits<double>::infinity();
}

template <class Function>
EpochSums Subproblem::update_rows(const Function& loss, double momentum) {
  using P = Pack<1>;
  EpochSums sums{.visit_count = static_cast<double>(order_.size())};
  double dual_sum = dual_sum_;
  double total_cost = 0.0;
  Index kept_count = 0;
  auto* const weights = reinterpret_cast<Weight*>(weights_.data());
  for (const Index position : order_) {
    Row& row = rows_[position];
    const auto entries = get_entries(row);
    const P score(multiply_padded_row(entries, weights_.data()) +
                  (multiplier_ + (augmentation_ * dual_sum)));
    const P y(row.target);
    const P dual(row.dual);
    sums.objective += row.cost * loss.compute_value(score, y)[0];
    sums.gap += row.cost * loss.compute_fenchel_young_gap(score, y, dual)[0];
    sums.entry_count += static_cast<double>(entries.size);
    total_cost += row.cost;
    const P next = loss.compute_dual_step(score, y, dual, P(row.curvature));
    const double updated = loss.project_dual(P(next + (momentum * row.last_step)), y)[0];
    row.last_step = updated - row.dual;
    order_[kept_count] = position;
    kept_count += static_cast<Index>(updated != 0.0 ||
                                     loss.compute_slack(score, y)[0] < shrinking_threshold_);
    if (row.last_step == 0.0) continue;
    row.dual = updated;
    dual_sum += row.cost * row.last_step;
    add_scaled(entries, Weight(static_cast<float>(row.cost * row.last_step)), weights);
  }
  order_.resize(kept_count);
  dual_sum_ = dual_sum;
  // The root mean square of the rows' violations of optimality, for a smooth loss.
  shrinking_threshold_ = std::sqrt(sums.gap / total_cost);
  return sums;
}

EpochSums Subproblem::run_epoch(Random& random, bool has_momentum) {
  random.shuffle(order_);
  EpochSums sums = visit_loss(problems_.loss(), [&]<class Function>(const Function& loss) {
    constexpr LossInfo kInfo = Function::kInfo;
    if constexpr (kInfo.target_kind == TargetKind::kBinary && kInfo.has_sparse_duals) {
      return update_rows(loss, has_momentum ? kMomentum : 0.0);
    } else {
      return EpochSums{};
    }
  });
  const double intercept = multiplier_ + (augmentation_ * dual_sum_);
  const double norm = Eigen::VectorXf::Map(weights_.data(), std::ssize(weights_)).norm();
  sums.objective += problems_.penalty().compute_value(norm, intercept);
  if (problems_.penalty().intercept.is_free()) multiplier_ = intercept;
  return sums;
}

void Subproblem::store(LabelState& label) const {
  for (std::size_t position = 0; position < rows_.size(); ++position) {
    label.rows[position].dual = rows_[position].dual;
  }
  const bool is_free = problems_.penalty().intercept.is_free();
  label.intercept = is_free ? multiplier_ : augmentation_ * dual_sum_;
  label.weights.columns.assign(columns_.begin() + 1, columns_.end());
  label.weights.values.assign(weights_.begin() + 1, weights_.end());
}

}  // namespace swiftmargin::many_labels

#pragma once

#include <algorithm>
#include <vector>

#include "matrix/kernel_matrix.hpp"
#include "solvers/dual_ascent/block_step.hpp"
#include "solvers/dual_ascent/dual_state.hpp"

namespace swiftmargin::dual_ascent {

/// The maximum number of rows in a block, which caps its kernel matrix at 8 MB.
inline constexpr Index kMaxBlockSize = 1024;

/// The largest block that takes no more than `work`.
[[nodiscard]] inline Index choose_block_size(const Matrix& matrix, double work) {
  Index size = 32;
  while (size < kMaxBlockSize && estimate_block_work(matrix, size + (size / 4)) <= work)
    size += size / 4;
  return std::min(size, kMaxBlockSize);
}

/// The `count` active rows whose duals changed the most, in increasing order. `get_change(index)`
/// is the recent change of a row's t.
template <int kLanes, class GetChange>
[[nodiscard]] std::vector<Index> select_block_rows(const DualState<kLanes>& state, int lane,
                                                   Index count, const GetChange& get_change) {
  std::vector<std::pair<double, Index>> candidates;
  for (const Index index : state.active_rows) {
    const auto& row = state.rows[index];
    const double change = std::abs(state.get_cost(row)[lane] * get_change(index));
    if (change > 0.0)
      candidates.emplace_back(-change * std::sqrt(row.squared_norm + state.augmentation_weight),
                              index);
  }
  std::vector<Index> rows(std::min(count, std::ssize(candidates)));
  std::ranges::nth_element(candidates, candidates.begin() + std::ssize(rows));
  for (Index position = 0; position < std::ssize(rows); ++position)
    rows[position] = candidates[position].second;
  std::ranges::sort(rows);
  return rows;
}

/// Maximizes one lane's dual over `rows` jointly. Returns the increase of the dual objective.
template <int kLanes>
double apply_block_step(DualState<kLanes>& state, int lane, RowIndices rows,
                        const Executor& executor) {
  using P = Pack<kLanes>;
  if (rows.empty()) return 0.0;
  const Matrix& matrix = state.problems.matrix();
  auto& columns = state.columns;
  const Index size = std::ssize(rows);
  const Eigen::ArrayXd zeros = Eigen::ArrayXd::Zero(size);
  DualBlock block{compute_kernel_matrix(matrix, rows, columns.get_scales(), executor), zeros, zeros,
                  zeros, zeros};
  block.kernel.array() += state.augmentation_weight;
  if (const auto* dominant = columns.get_dominant()) {
    Eigen::MatrixXd features(dominant->size(), size);
    for (Index position = 0; position < size; ++position)
      features.col(position) = dominant->features.col(rows[position]);
    block.kernel += features.transpose().lazyProduct(features);
  }
  executor.check_cancelled();
  matrix.visit([&](const auto& view) {
    for (Index position = 0; position < size; ++position) {
      const auto row = view.row(rows[position]);
      for (Index entry = 0; entry < row.size; ++entry) {
        block.scores[position] +=
            static_cast<double>(row.values[entry]) * state.weights[row.column(entry)][lane];
      }
    }
  });
  for (Index position = 0; position < size; ++position) {
    const auto& row = state.rows[rows[position]];
    block.scores[position] += state.get_score_offset(rows[position])[lane];
    block.targets[position] = row.target[lane];
    block.costs[position] = state.get_cost(row)[lane];
    block.duals[position] = row.dual[lane];
  }

  const double increase = solve_dual_block(state.problems.loss(), block);
  const auto scales = columns.get_scales();
  matrix.visit([&](const auto& view) {
    for (Index position = 0; position < size; ++position) {
      double& dual = state.rows[rows[position]].dual[lane];
      P step = P::Zero();
      step[lane] = block.costs[position] *
                   (block.duals[position] - std::exchange(dual, block.duals[position]));
      state.dual_sum += step;
      columns.add_features(rows[position], step, columns.coordinates);
      const auto row = view.row(rows[position]);
      for (Index entry = 0; entry < row.size; ++entry) {
        const Index column = row.column(entry);
        state.weights[column][lane] +=
            step[lane] * row.values[entry] * (scales.empty() ? 1.0 : scales[column]);
      }
    }
  });
  state.rounding_error_bound[lane] = std::numeric_limits<double>::infinity();
  return increase;
}

}  // namespace swiftmargin::dual_ascent

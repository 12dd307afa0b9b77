#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "streaming/frequent_columns.hpp"
#include "training/fit.hpp"

// Streaming by a Laplace approximation. The penalty and all earlier batches are summarized by a
// quadratic with its minimum at the current model and the precision H = H0 + D, where H0 is the
// Hessian of the penalty and D the sum of the batches' Hessians. Each batch minimizes that
// quadratic plus its own loss, and then adds its Hessian at the solution to D.
namespace swiftmargin::streaming {

/// All members are borrowed.
struct Batch {
  const Dataset& data;
  Targets targets;
  std::span<const double> row_costs;
  Loss loss;  ///< Must be smooth.
  Intercept intercept;

  [[nodiscard]] bool has_vector_loss() const {
    return get_loss_info(loss).target_kind == TargetKind::kMulticlass;
  }
};

/// The model and D, in the caller's memory, whose sizes the caller has checked. An intercept counts
/// as a last column, and the problems of a column are adjacent.
struct State {
  std::span<double> weights;
  std::span<double> intercepts;

  /// If `block_size` is 0, the diagonal (S, A) of DiagonalPrecision. Otherwise dense blocks of that
  /// size: one for each problem, or one for all classes of a vector loss.
  std::span<double> curvature;
  Index block_size = 0;

  /// For a diagonal D, the sum of the logarithms of all forgetting factors when each column last
  /// occurred. A column is discounted only when it occurs again. Empty until a factor is below 1.
  std::span<double> log_discounts;

  /// For dense blocks, the point m at which the rows are centered in D. Otherwise empty.
  std::span<const double> shift;

  /// For a diagonal D. Absent before the first batch.
  std::optional<FrequentColumns> frequent;
};

/// The next state of the batch's columns. Computing it leaves the state unchanged.
struct Update {
  std::vector<std::uint32_t> columns;  ///< The last is the intercept.
  AlignedVector<double> model;
  AlignedVector<double> curvature;
  std::vector<double> log_discounts;
  FrequentColumns frequent;  ///< It changes size, so the caller stores it, not `swap_update`.
  bool is_applied = false;
  std::vector<SolverSummary> summaries;
  std::vector<double> initial_losses;  ///< Each problem's sum of c_i l before the update.
};

/// Takes O(entries of the batch) for a diagonal D. The losses of all earlier batches are multiplied
/// by `forgetting_factor`.
[[nodiscard]] Update compute_update(const Batch& batch, const State& state,
                                    double forgetting_factor, const StoppingCriteria& criteria,
                                    const Executor& executor);

/// Only adds the batch's Hessian at the current model to D, for a model that was fitted on it.
[[nodiscard]] Update compute_curvature_update(const Batch& batch, const State& state,
                                              const Executor& executor);

/// Swaps the update's values with the state's, so that a second call undoes the first.
void swap_update(Update& update, const State& state) noexcept;

/// The mean of each column whose mean far exceeds its spread, and 0 for the others. Without that
/// shift, dense blocks would lose the spread to rounding.
[[nodiscard]] std::vector<double> compute_shift(const Batch& batch, const Executor& executor);

}  // namespace swiftmargin::streaming

#include "streaming/update.hpp"

#include <atomic>
#include <cmath>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

#include "matrix/renumbered_matrix.hpp"
#include "matrix/statistics.hpp"
#include "streaming/batch_solver.hpp"
#include "streaming/block_precision.hpp"
#include "streaming/diagonal_precision.hpp"
#include "training/scheduler.hpp"

namespace swiftmargin::streaming {
namespace {

/// The weight of a free intercept's proximal term, as a fraction of the mean row cost. It gives a
/// batch of one class a finite solution, and is not accumulated across batches.
constexpr double kInterceptDamping = 1e-6;

constexpr Index kPrefetchDistance = 32;

/// A column is shifted if its squared mean exceeds its variance by this factor.
constexpr double kMaxOffsetRatio = 4.0;

std::vector<Index> select_rows(const Batch& batch) {
  std::vector<Index> rows;
  rows.reserve(batch.row_costs.size());
  for (Index row = 0; row < batch.data.n_rows(); ++row) {
    if (batch.row_costs[row] > 0.0) rows.push_back(row);
  }
  return rows;
}

/// The result of `compute_shift` for some rows of the batch, whose columns may be renumbered.
std::vector<double> find_large_means(const Batch& batch, const Matrix& matrix, RowIndices rows,
                                     const Executor& executor) {
  std::vector<double> shift(matrix.n_columns);
  // Otherwise the penalty on b = u - m . w would not be diagonal.
  if (!batch.intercept.is_free()) return shift;
  const ColumnMoments moments = compute_column_moments(matrix, rows, batch.row_costs, executor);
  for (Index column = 0; column < std::ssize(shift); ++column) {
    const double mean = moments.means[column];
    const double variance = moments.squared_deviations[column] / moments.total_weight;
    if (mean * mean > kMaxOffsetRatio * variance) shift[column] = mean;
  }
  return shift;
}

/// Calls `copy(state_value, update_value)` on the values of each of `columns`.
template <class Copy>
void visit_columns(std::span<const std::uint32_t> columns, Index problem_count,
                   std::span<double> state_values, std::span<double> update_values,
                   const Copy& copy) {
  for (Index index = 0; index < std::ssize(columns); ++index) {
    const Index prefetch_column =
        columns[std::min(index + kPrefetchDistance, std::ssize(columns) - 1)];
    __builtin_prefetch(&state_values[prefetch_column * problem_count]);
    for (Index problem = 0; problem < problem_count; ++problem) {
      copy(state_values[(columns[index] * problem_count) + problem],
           update_values[(index * problem_count) + problem]);
    }
  }
}

/// Calls `copy(state_value, update_value)` on every value that an update holds.
template <class Copy>
void visit_values(const State& state, Update& update, const Copy& copy) {
  const Index problem_count = std::ssize(state.intercepts);
  const std::span columns(update.columns);
  visit_columns(columns.first(columns.size() - 1), problem_count, state.weights, update.model,
                copy);
  for (Index problem = 0; problem < problem_count; ++problem) {
    copy(state.intercepts[problem], update.model.end()[problem - problem_count]);
  }
  if (!state.log_discounts.empty()) {
    visit_columns(columns, 1, state.log_discounts, update.log_discounts, copy);
  }
  if (state.block_size == 0) {
    return visit_columns(columns, problem_count, state.curvature, update.curvature, copy);
  }
  for (Index index = 0; index < std::ssize(state.curvature); ++index) {
    copy(state.curvature[index], update.curvature[index]);
  }
}

/// Copies the state of a batch's columns, and updates that copy one problem at a time.
class Updater {
 public:
  Updater(const Batch& batch, const State& state, double forgetting_factor,
          const Executor& executor)
      : batch_(batch),
        state_(state),
        matrix_(batch.data.matrix()),
        rows_(select_rows(batch)),
        output_count_(batch.has_vector_loss() ? batch.targets.problem_count : 1),
        task_count_(batch.targets.problem_count / output_count_) {
    std::vector<Index> previous_positions;
    if (state.block_size == 0) {
      update_.columns = renumbered_.emplace(batch.data.matrix()).get_columns();
      if (state.frequent) {
        previous_positions = insert_columns(state.frequent->columns, update_.columns);
      }
      matrix_ = renumbered_->get_matrix();
      matrix_.n_columns = std::ssize(update_.columns) - 1;
    } else {
      update_.columns.resize(batch.data.n_columns() + 1);
      std::iota(update_.columns.begin(), update_.columns.end(), 0U);
    }
    update_.model.resize(update_.columns.size() * state.intercepts.size());
    update_.curvature.resize(state.block_size == 0 ? update_.model.size() : state.curvature.size());
    update_.log_discounts.resize(state.log_discounts.empty() ? 0 : update_.columns.size());
    visit_values(state, update_, [](double stored, double& copy) { copy = stored; });
    update_.summaries.resize(task_count_);
    update_.initial_losses.resize(task_count_);
    compute_discounts(forgetting_factor);
    if (state.block_size == 0) update_frequent_columns(previous_positions, executor);
  }

  /// Without `criteria`, the model stays as it is.
  Update run(const StoppingCriteria* criteria, const Executor& executor) {
    std::atomic<Index> pending_count = task_count_;
    schedule_tasks(task_count_, executor, [&](Index task, const Executor& task_executor) {
      std::optional<StoppingCriteria> task_criteria;
      if (criteria != nullptr) {
        task_criteria = criteria->share_time(
            std::ceil(static_cast<double>(pending_count--) / executor.n_threads()));
      }
      if (state_.block_size == 0) {
        update_diagonal_task(task, task_criteria, task_executor);
      } else {
        update_block_task(task, task_criteria, task_executor);
      }
    });
    return std::move(update_);
  }

 private:
  void compute_discounts(double forgetting_factor) {
    const Index column_count = std::ssize(update_.columns);
    if (state_.log_discounts.empty()) {
      if (forgetting_factor < 1.0) {
        discounts_.setConstant(column_count * output_count_, forgetting_factor);
      }
      return;
    }
    const double log_discount = state_.log_discounts.back() + std::log(forgetting_factor);
    discounts_.resize(column_count * output_count_);
    for (Index index = 0; index < discounts_.size(); ++index) {
      discounts_[index] = log_discount - update_.log_discounts[index / output_count_];
    }
    discounts_ = discounts_.exp();
    std::ranges::fill(update_.log_discounts, log_discount);
  }

  /// `previous_positions` locates the state's frequent columns in `update_.columns`.
  void update_frequent_columns(std::span<const Index> previous_positions,
                               const Executor& executor) {
    const Index problem_count = std::ssize(state_.intercepts);
    FrequentColumns& frequent = update_.frequent;
    std::vector<double> counts = compute_count_changes(matrix_, rows_);
    const auto append_column = [&](Index position) {
      frequent_positions_.push_back(position);
      frequent.columns.push_back(update_.columns[position]);
      frequent.counts.push_back(std::exchange(counts[position], 0.0));
    };
    for (Index index = 0; state_.frequent && index < std::ssize(previous_positions); ++index) {
      const Index position = previous_positions[index];
      counts[position] += state_.frequent->counts[index];
      const bool is_frequent = counts[position] > 0.0;
      if (is_frequent) append_column(position);
      for (Index problem = 0; problem < problem_count; ++problem) {
        const double mean = state_.frequent->means[(index * problem_count) + problem];
        if (is_frequent) {
          frequent.means.push_back(mean);
        } else {  // Its sum of squares becomes uncentered.
          update_.curvature[(position * problem_count) + problem] +=
              update_.curvature.end()[problem - problem_count] * mean * mean;
        }
      }
    }
    // Before the first batch, the means only locate the row whose score is damped.
    std::vector<double> shift;
    if (!state_.frequent) shift = find_large_means(batch_, matrix_, sample_rows(rows_), executor);
    for (Index position = 0; position < matrix_.n_columns; ++position) {
      if (counts[position] <= 0.0) continue;
      append_column(position);
      frequent.means.resize(frequent.means.size() + problem_count,
                            shift.empty() ? 0.0 : shift[position]);
    }
  }

  /// The entries of one task in an array that is laid out like the model.
  [[nodiscard]] Eigen::Map<Vector, 0, Eigen::InnerStride<>> select_task(std::span<double> values,
                                                                        Index task) const {
    return {values.empty() ? nullptr : &values[task], std::ssize(values) / task_count_,
            Eigen::InnerStride<>(task_count_)};
  }

  /// 0 unless the intercept is free.
  [[nodiscard]] double compute_intercept_damping() const {
    if (!batch_.intercept.is_free()) return 0.0;
    const double cost_sum = std::reduce(batch_.row_costs.begin(), batch_.row_costs.end());
    return kInterceptDamping * cost_sum / static_cast<double>(rows_.size());
  }

  void update_diagonal_task(Index task, const std::optional<StoppingCriteria>& criteria,
                            const Executor& executor) {
    Vector curvature = select_task(update_.curvature, task);
    if (discounts_.size() > 0) curvature.array() *= discounts_;
    Eigen::MatrixXd means(output_count_, frequent_positions_.size());
    Vector::Map(means.data(), means.size()) = select_task(update_.frequent.means, task);
    DiagonalPrecision precision(std::move(curvature), frequent_positions_, means, batch_.intercept,
                                compute_intercept_damping());
    update_task(task, precision, criteria, executor);
    select_task(update_.curvature, task) = precision.get_curvature();
    select_task(update_.frequent.means, task) =
        Vector::Map(precision.get_means().data(), means.size());
  }

  void update_block_task(Index task, const std::optional<StoppingCriteria>& criteria,
                         const Executor& executor) {
    Vector prior = Vector::Ones(std::ssize(update_.columns) * output_count_);
    if (batch_.intercept.is_fitted) {
      prior.tail(output_count_).setConstant(batch_.intercept.penalty + compute_intercept_damping());
    }
    const Index size = std::ssize(update_.curvature) / task_count_;
    auto curvature = Vector::Map(update_.curvature.data() + (task * size), size);
    const double discount = discounts_.size() > 0 ? discounts_[0] : 1.0;
    BlockPrecision precision(std::move(prior), discount * curvature, state_.block_size);
    update_task(task, precision, criteria, executor);
    curvature = precision.get_curvature();
  }

  /// Discounting the losses by f, but not the penalty, moves the minimum of the quadratic from z to
  /// z - (1 - f) H^-1 H0 z, for the discounted H.
  void discount_center(const PrecisionMatrix& precision, Vector& center) const {
    if (discounts_.size() == 0) return;
    Vector gradient = center.array() * (1.0 - discounts_);
    gradient.tail(output_count_) *= batch_.intercept.penalty;
    Vector step;
    precision.solve(gradient, step);
    center -= step;
  }

  /// Updates the task's model, and adds the batch's Hessian to `precision`.
  void update_task(Index task, PrecisionMatrix& precision,
                   const std::optional<StoppingCriteria>& criteria, const Executor& executor) {
    BatchTerm term(batch_, matrix_, rows_, state_.shift, task);
    Vector model = select_task(update_.model, task);
    term.shift_intercepts(model, 1.0);
    if (criteria) {
      if (!batch_.intercept.is_fitted) model.tail(output_count_).setZero();
      precision.factorize(executor);
      discount_center(precision, model);
      BatchSolver solver(term, precision, std::move(model), criteria->tol, executor);
      const SolverTrace trace = run_solver(solver, *criteria, {}, executor);
      const Progress& last = trace.history.back();
      const bool is_converged = last.error <= criteria->tol;
      // The objective is never negative, which bounds the relative gap by 1.
      update_.summaries[task] = {last.method, last.objective, std::min(last.error, 1.0),
                                 last.passes,
                                 is_converged ? StopReason::kConverged : trace.stop_reason};
      update_.initial_losses[task] = solver.get_initial_loss();
      model = solver.get_model();
      term.shift_intercepts(model, -1.0);
      if (trace.stop_reason == StopReason::kDiverged || !model.allFinite()) {
        throw std::invalid_argument("partial_fit produced a non-finite objective. Rescale X.");
      }
      select_task(update_.model, task) = model;
    } else {
      term.set_model(model, executor);
      update_.initial_losses[task] = term.update_derivatives();
    }
    precision.add_hessian(term, executor);
  }

  const Batch& batch_;
  const State& state_;
  Matrix matrix_;  ///< The batch, with a column for each of `update_.columns` but the last.
  std::vector<Index> rows_;
  Index output_count_;
  Index task_count_;
  std::optional<RenumberedMatrix> renumbered_;
  std::vector<Index> frequent_positions_;  ///< Those of `update_.frequent` in `update_.columns`.
  Eigen::ArrayXd discounts_;               ///< For each parameter of a task. Empty if all are 1.
  Update update_;
};

}  // namespace

Update compute_update(const Batch& batch, const State& state, double forgetting_factor,
                      const StoppingCriteria& criteria, const Executor& executor) {
  return Updater(batch, state, forgetting_factor, executor).run(&criteria, executor);
}

Update compute_curvature_update(const Batch& batch, const State& state, const Executor& executor) {
  return Updater(batch, state, 1.0, executor).run(nullptr, executor);
}

void swap_update(Update& update, const State& state) noexcept {
  visit_values(state, update, [](double& stored, double& value) { std::swap(stored, value); });
  update.is_applied = !update.is_applied;
}

std::vector<double> compute_shift(const Batch& batch, const Executor& executor) {
  return find_large_means(batch, batch.data.matrix(), select_rows(batch), executor);
}

}  // namespace swiftmargin::streaming

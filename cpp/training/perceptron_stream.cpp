#include "training/perceptron_stream.hpp"

#include <bit>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "matrix/renumbered_matrix.hpp"
#include "solvers/sgd/sampler.hpp"
#include "solvers/sgd/stepper.hpp"
#include "training/scheduler.hpp"

namespace swiftmargin::perceptron {
namespace {

constexpr double kStreamStepFraction = 0.5;
/// The model of a stream weights the iterate after k rows by about k^(this - 1).
constexpr double kAveragingExponent = 3.0;

/// Column statistics are updated at every batch until they cover this many rows.
constexpr Index kMinStatisticsRowCount = 1000;
/// A batch is wide if its columns outnumber its entries by more than this.
constexpr Index kMaxExtraColumns = 65536;

// Beyond these limits, storing a record would overflow or cancel, so the factors are reset.
constexpr double kMinLazyFactor = 1e-100;
constexpr double kMaxLazyFactorRatio = 1e3;

/// Prefetches the record that a loop over `indices` reaches soon after `position`. gcc would remove
/// a call that has no other effect.
[[gnu::always_inline]] inline void prefetch_record(const StreamState& state,
                                                   std::span<const std::uint32_t> indices,
                                                   Index position, Index problem) {
  const Index ahead = std::min<Index>(position + 32, std::ssize(indices) - 1);
  const double* const record = get_record(state, indices[ahead], problem);
  __builtin_prefetch(record);
  __builtin_prefetch(record + kRecordSize - 1);
}

/// Updating the preconditioner takes O(columns), so it is eventually done only when the row count
/// passes a power of 2, or of 32 for wide batches.
bool should_update_preconditioner(const StreamState& state, const Matrix& batch,
                                  Index next_row_count) {
  const bool is_wide = batch.n_columns > batch.n_entries + kMaxExtraColumns;
  const auto get_exponent = [&](Index row_count) {
    return (std::bit_width(static_cast<std::uint64_t>(row_count)) - 1) / (is_wide ? 5 : 1);
  };
  return state.statistics->row_count < (is_wide ? 1 : kMinStatisticsRowCount) ||
         get_exponent(next_row_count) > get_exponent(std::max<Index>(state.seen_row_count, 1));
}

StreamState update_preconditioner(const StreamState& state, const TrainingData& batch,
                                  RowIndices rows, const Executor& executor) {
  auto statistics = std::make_shared<sgd::ColumnStatistics>(
      sgd::estimate_column_statistics(batch.data.matrix(), rows, batch.fit_intercept, executor));
  *statistics += *state.statistics;
  StreamState next{.records = AlignedVector<double>(state.records.size()),
                   .factors = {},
                   .problem_count = state.problem_count,
                   .t = state.t,
                   .seen_row_count = state.seen_row_count,
                   .statistics = statistics,
                   .preconditioner = sgd::create_preconditioner(*statistics, batch.fit_intercept)};
  for (Index index = 0; index <= get_column_count(state); ++index) {
    for (Index problem = 0; problem < state.problem_count; ++problem) {
      store_record(get_record(next, index, problem), {}, load_parameter(state, index, problem));
    }
  }
  return next;
}

/// The preconditioner of renumbered rows. Its scalars still describe all columns.
sgd::SharedPreconditioner select_columns(const sgd::DiagonalPreconditioner& whole,
                                         std::span<const std::uint32_t> columns) {
  const auto select = [&](const AlignedVector<double>& values) {
    AlignedVector<double> selected(values.empty() ? 0 : columns.size());
    for (Index index = 0; index < std::ssize(selected); ++index) {
      selected[index] = values[columns[index]];
    }
    return selected;
  };
  return std::make_shared<sgd::DiagonalPreconditioner>(sgd::DiagonalPreconditioner{
      select(whole.column_scales), select(whole.scaled_means), whole.intercept_diagonal,
      whole.squared_intercept_scale, whole.mean_squared_norm});
}

/// Each problem has a coordinate for each of `indices`, followed by one that occurs in no row and
/// started at v = 0, w = 1 and model = 0.
struct EpochResult {
  std::vector<std::uint32_t> indices;
  std::vector<AlignedVector<Coordinate>> coordinates;
  double t = 0.0;
  double previous_model_weight = 0.0;
};

EpochResult run_perceptron_epoch(const TrainingData& batch, const sgd::WeightedRows& rows,
                                 const StreamState& state, std::uint64_t seed,
                                 const Executor& executor) {
  const RenumberedMatrix renumbered(batch.data.matrix());
  std::optional<Dataset> compact;
  if (!batch.data.matrix().is_dense()) compact.emplace(renumbered.get_matrix(), executor);
  const TrainingData training{compact ? *compact : batch.data, batch.sample_weights,
                              batch.positive_offsets, batch.positive_rows, batch.fit_intercept};
  const std::span columns = std::span(renumbered.get_columns()).first(training.data.n_columns());
  const ObjectiveFactory factory(training, rows, select_columns(*state.preconditioner, columns),
                                 executor);

  const Index row_count = state.seen_row_count + std::ssize(rows.indices);
  sgd::SgdOptions options = create_options(*state.preconditioner, row_count, seed);
  options.step *= kStreamStepFraction;
  options.average = true;
  sgd::Sampler sampler(rows.indices, options.sampling, options.seed);
  const RowIndices order = sampler.draw_rows(std::ssize(rows.indices));

  const double decay =
      std::pow(static_cast<double>(state.seen_row_count) / static_cast<double>(row_count),
               kAveragingExponent);
  EpochResult pass{.indices = renumbered.get_columns(),
                   .coordinates = std::vector<AlignedVector<Coordinate>>(state.problem_count),
                   .previous_model_weight = decay};
  pass.indices.push_back(pass.indices.back() + 1);
  const Index size = std::ssize(pass.indices) + 1;
  schedule_tasks(state.problem_count, executor, [&](Index problem, const Executor& task_executor) {
    AlignedVector<Coordinate>& values = pass.coordinates[problem];
    values.assign(size, {.v = 0.0, .w = 1.0, .model = 0.0});
    for (Index index = 0; index + 1 < size; ++index) {
      prefetch_record(state, pass.indices, index, problem);
      values[index] = load_record(get_record(state, pass.indices[index], problem), state.factors);
    }
    AlignedVector<double> v(size);
    AlignedVector<double> w(size);
    std::ranges::transform(values, v.begin(), &Coordinate::v);
    std::ranges::transform(values, w.begin(), &Coordinate::w);

    const sgd::FiniteSum objective = factory.create_objective(problem);
    sgd::Stepper stepper(size, objective.has_sparse_steps(1), options);
    sgd::Iterate& iterate = stepper.get_iterate();
    iterate.reset(w, v, {.rho = options.rho, .t = state.t});
    if (objective.take_steps(order, 1, stepper, task_executor)) {
      throw std::invalid_argument("partial_fit produced a non-finite score. Rescale X.");
    }
    if (problem == 0) pass.t = iterate.get_schedule().t;  // Equal for all problems.

    AlignedVector<double> average;
    iterate.read_v(v);
    iterate.read_w(w);
    iterate.read_output(average);
    for (Index index = 0; index < size; ++index) {
      values[index] = {v[index], w[index],
                       ((1.0 - decay) * average[index]) + (decay * values[index].model)};
    }
  });
  return pass;
}

LazyFactors advance_factors(const LazyFactors& previous, const EpochResult& pass) {
  const Coordinate& response = pass.coordinates[0].back();
  return {.u_in_w = response.w * previous.u_in_w,
          .u_in_model = (response.model * previous.u_in_w) +
                        (pass.previous_model_weight * previous.u_in_model),
          .z_in_model = pass.previous_model_weight * previous.z_in_model};
}

}  // namespace

StreamUpdate compute_update(const TrainingData& batch, const StreamState& state, std::uint64_t seed,
                            const Executor& executor) {
  if (batch.fit_intercept != state.preconditioner->has_intercept()) {
    throw std::invalid_argument("fit_intercept cannot change between calls of partial_fit.");
  }
  check_state(state, std::ssize(batch.positive_offsets) - 1, batch.data.n_columns());
  const sgd::WeightedRows rows = sgd::expand_sample_weights(batch.sample_weights);
  const Index row_count = state.seen_row_count + std::ssize(rows.indices);
  StreamState next{{},        state.factors,    state.problem_count, state.t,
                   row_count, state.statistics, state.preconditioner};
  if (should_update_preconditioner(state, batch.data.matrix(), row_count)) {
    next = update_preconditioner(state, batch, rows.indices, executor);
  }
  EpochResult pass =
      run_perceptron_epoch(batch, rows, next.records.empty() ? state : next, seed, executor);
  next.t = pass.t;
  next.seen_row_count = row_count;
  next.factors = advance_factors(next.factors, pass);
  if (std::min(next.factors.u_in_w, next.factors.z_in_model) < kMinLazyFactor ||
      next.factors.u_in_model > kMaxLazyFactorRatio * next.factors.u_in_w) {
    if (next.records.empty()) next.records = state.records;
    for (Index offset = 0; offset < std::ssize(next.records); offset += kRecordSize) {
      store_record(&next.records[offset], {}, load_record(&next.records[offset], next.factors));
    }
    next.factors = {};
  }

  const bool is_partial = next.records.empty();
  if (is_partial) next.records.resize(kRecordSize * state.problem_count * pass.indices.size());
  for (Index index = 0; index < std::ssize(pass.indices); ++index) {
    for (Index problem = 0; problem < state.problem_count; ++problem) {
      store_record(get_record(next, is_partial ? index : pass.indices[index], problem),
                   next.factors, pass.coordinates[problem][index]);
    }
  }
  if (!is_partial) pass.indices.clear();
  return {std::move(next), std::move(pass.indices)};
}

void swap_update(StreamUpdate& update, StreamState& state) noexcept {
  for (Index index = 0; index < std::ssize(update.indices); ++index) {
    prefetch_record(state, update.indices, index, 0);
    double* const records = get_record(state, update.indices[index], 0);
    std::swap_ranges(records, records + (kRecordSize * state.problem_count),
                     get_record(update.next, index, 0));
  }
  std::swap(state, update.next);
  if (!update.indices.empty()) state.records.swap(update.next.records);
  update.is_applied = !update.is_applied;
}

}  // namespace swiftmargin::perceptron

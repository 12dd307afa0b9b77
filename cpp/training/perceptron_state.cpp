#include "training/perceptron_state.hpp"

#include <stdexcept>
#include <string>

namespace swiftmargin::perceptron {
namespace {

/// Calls `action(index, problem)` for each weight and intercept of `model`.
template <class Action>
void for_each_parameter(const StreamState& state, const ModelView& model, const Action& action) {
  const Index problem_count = std::ssize(model.intercepts);
  check_state(state, problem_count, std::ssize(model.weights) / problem_count);
  for (Index index = 0; index <= get_column_count(state); ++index) {
    for (Index problem = 0; problem < problem_count; ++problem) action(index, problem);
  }
}

}  // namespace

Coordinate load_parameter(const StreamState& state, Index index, Index problem) {
  const Coordinate stored = load_record(get_record(state, index, problem), state.factors);
  const AlignedVector<double>& means = state.preconditioner->scaled_means;
  if (index >= std::ssize(means)) return stored;
  const Coordinate a =
      load_record(get_record(state, std::ssize(means) + 1, problem), state.factors);
  return {.v = stored.v - (a.v * means[index]),
          .w = stored.w - (a.w * means[index]),
          .model = stored.model - (a.model * means[index])};
}

void check_state(const StreamState& state, Index problem_count, Index column_count) {
  const sgd::DiagonalPreconditioner& preconditioner = *state.preconditioner;
  const auto is_per_column = [&](const auto& values) {
    return values.empty() || std::ssize(values) == column_count;
  };
  if (state.problem_count != problem_count ||
      std::ssize(state.records) != kRecordSize * problem_count * (column_count + 2) ||
      !is_per_column(preconditioner.column_scales) || !is_per_column(preconditioner.scaled_means) ||
      (!preconditioner.has_intercept() && !preconditioner.scaled_means.empty()) ||
      std::ssize(state.statistics->moments) != sgd::ColumnStatistics::kMomentCount * column_count) {
    throw std::invalid_argument("The stored state of partial_fit does not match coef_ of shape (" +
                                std::to_string(problem_count) + ", " +
                                std::to_string(column_count) + ").");
  }
}

StreamState create_stream(const ModelView& model, Index seen_row_count, bool fit_intercept) {
  const Index problem_count = std::ssize(model.intercepts);
  const Index column_count = std::ssize(model.weights) / problem_count;
  StreamState state{
      .records = AlignedVector<double>(kRecordSize * problem_count * (column_count + 2)),
      .factors = {},
      .problem_count = problem_count,
      .seen_row_count = seen_row_count,
      .statistics = std::make_shared<sgd::ColumnStatistics>(sgd::ColumnStatistics{
          .moments = AlignedVector<double>(sgd::ColumnStatistics::kMomentCount * column_count)}),
      .preconditioner = sgd::create_identity_preconditioner(fit_intercept)};
  for_each_parameter(state, model, [&](Index index, Index problem) {
    if (index < column_count || fit_intercept) {
      get_record(state, index, problem)[0] = model.get_parameter(problem, index);
    }
  });
  return state;
}

[[gnu::noinline]] void read_model(const StreamState& state, const ModelView& model) {
  for_each_parameter(state, model, [&](Index index, Index problem) {
    model.get_parameter(problem, index) = load_parameter(state, index, problem).model;
  });
}

void assign_model(StreamState& state, const ModelView& model) {
  // Values come from read_model itself, since inlined copies of a formula may round differently.
  AlignedVector<double> weights(model.weights.size());
  AlignedVector<double> intercepts(model.intercepts.size());
  const ModelView current{weights, intercepts};
  read_model(state, current);
  for_each_parameter(state, model, [&](Index index, Index problem) {
    const double change =
        model.get_parameter(problem, index) - current.get_parameter(problem, index);
    if (change != 0.0) get_record(state, index, problem)[2] += change / state.factors.z_in_model;
  });
}

}  // namespace swiftmargin::perceptron

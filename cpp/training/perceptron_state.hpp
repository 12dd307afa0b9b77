#pragma once

#include <memory>

#include "training/perceptron_problem.hpp"

namespace swiftmargin::perceptron {

/// A coordinate that is in no row of a batch keeps its v, while w and the model, an average of the
/// iterates, move toward v by factors that are equal for all such coordinates. So each coordinate
/// stores a record (v, u, z), with
///
///     w = v + u_in_w u        model = v + u_in_model u + z_in_model z.
struct LazyFactors {
  double u_in_w = 1.0;
  double u_in_model = 0.0;
  double z_in_model = 1.0;
};

inline constexpr Index kRecordSize = 3;

/// The state of accelerated SGD between batches. Model files store these members.
struct StreamState {
  /// Row-major, of shape (column count + 2, problem count, kRecordSize). The coordinates are those
  /// of FiniteSum's iterate.
  AlignedVector<double> records;
  LazyFactors factors;
  Index problem_count = 0;
  double t = 0.0;            ///< Theorem 2's t at the last step.
  Index seen_row_count = 0;  ///< This is also rho.
  std::shared_ptr<const sgd::ColumnStatistics> statistics;
  sgd::SharedPreconditioner preconditioner;
};

struct Coordinate {
  double v, w, model;
};

[[nodiscard]] inline Coordinate load_record(const double* record, const LazyFactors& factors) {
  return {.v = record[0],
          .w = record[0] + (factors.u_in_w * record[1]),
          .model = record[0] + (factors.u_in_model * record[1]) + (factors.z_in_model * record[2])};
}

inline void store_record(double* record, const LazyFactors& factors, const Coordinate& value) {
  record[0] = value.v;
  record[1] = (value.w - value.v) / factors.u_in_w;
  record[2] = (value.model - value.v - (factors.u_in_model * record[1])) / factors.z_in_model;
}

template <class State>
auto* get_record(State& state, Index index, Index problem) {
  return &state.records[kRecordSize * ((index * state.problem_count) + problem)];
}

[[nodiscard]] inline Index get_column_count(const StreamState& state) {
  return state.statistics->get_column_count();
}

/// The coordinate in the units of X; see FiniteSum::get_iterate_size.
[[nodiscard]] Coordinate load_parameter(const StreamState& state, Index index, Index problem);

/// Throws std::invalid_argument unless the sizes match. A state may have been loaded from a file,
/// and the solver does not check them.
void check_state(const StreamState& state, Index problem_count, Index column_count);

/// Starts a stream at `model`, which was trained on `seen_row_count` rows.
[[nodiscard]] StreamState create_stream(const ModelView& model, Index seen_row_count,
                                        bool fit_intercept);

// These two throw std::invalid_argument if the state's sizes do not match their arguments.

void read_model(const StreamState& state, const ModelView& model);

/// Replaces the model, but not the iterates. Parameters that are equal keep their records.
void assign_model(StreamState& state, const ModelView& model);

}  // namespace swiftmargin::perceptron

// Three implementations of the accelerated step of Theorem 2 on the squared hinge. The library uses
// the first; the others are baselines.
#include "harness.hpp"
#include "losses/squared_hinge.hpp"
#include "solvers/momentum/paired_vectors.hpp"
#include "solvers/momentum/three_sequence.hpp"

namespace swiftmargin::bench {
namespace {

void configure_single_thread(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}

/// Times `take_step(stream, compute_slope)` on `n_steps` shuffled rows at a time.
template <class Data, class TakeStep>
void time_steps(benchmark::State& state, Index n_steps, const TakeStep& take_step) {
  const Data& generated_data = Data::get_instance();
  const Executor executor(1);
  for (auto _ : state) {
    for_each_row(generated_data.data().matrix(), generated_data.shuffled_rows().first(n_steps),
                 executor, [&](const auto& stream) {
                   take_step(stream, [&](double score) {
                     // A small step keeps every loss positive, so no update is skipped.
                     const Pack<1> y(generated_data.labels()[stream.index()]);
                     return 1e-9 * SquaredHinge::compute_derivatives(Pack<1>(score), y).first[0];
                   });
                 });
    benchmark::ClobberMemory();
  }
  report_traffic(state, Data::kRowBytes * static_cast<double>(n_steps), 1);
  state.counters["step"] = {
      static_cast<double>(n_steps),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

/// A step that touches every column is too slow for a whole pass over sparse rows.
Index get_eager_step_count(const Dataset& data) {
  return data.matrix().is_dense() ? data.n_rows() : 16;
}

Schedule create_schedule(const Dataset& data) {
  return Schedule::create_convex(static_cast<double>(data.n_rows()));
}

template <class Data>
void run_lazy_fused_update(benchmark::State& state) {
  const Dataset& data = Data::get_instance().data();
  PairedVectors<Pack<1>> vectors(data.n_columns(), data.matrix().is_dense());
  ThreeSequence sequence{create_schedule(data)};
  time_steps<Data>(state, data.n_rows(), [&](const auto& stream, const auto& compute_slope) {
    const ThreeSequence::Step step = sequence.advance();
    const double slope = compute_slope(vectors.dot(stream, step.zeta_factor)[0]);
    if (step.rescale_factor != 1.0) vectors.scale_u(step.rescale_factor);
    vectors.add(stream.row(), Pack<1>(step.p_factor * slope), Pack<1>(step.u_factor * slope));
  });
}
BENCHMARK_EACH_STORAGE(run_lazy_fused_update, configure_single_thread);

/// One loop over all the columns for w and v, with zeta kept in w.
template <class Data>
void run_eager_fused_update(benchmark::State& state) {
  const Dataset& data = Data::get_instance().data();
  std::vector<double> w(data.n_columns());
  std::vector<double> v(data.n_columns());
  Schedule schedule = create_schedule(data);
  time_steps<Data>(state, get_eager_step_count(data),
                   [&](const auto& stream, const auto& compute_slope) {
                     const Momentum momentum = schedule.advance();
                     for (Index column = 0; column < data.n_columns(); ++column) {
                       w[column] += momentum.alpha * (v[column] - w[column]);
                       v[column] += (1.0 - momentum.beta) * (w[column] - v[column]);
                     }
                     const double slope = compute_slope(stream.dot(w.data()));
                     add_scaled(stream.row(), -slope, w.data());
                     add_scaled(stream.row(), -momentum.gamma * slope, v.data());
                   });
}
BENCHMARK_EACH_STORAGE(run_eager_fused_update, configure_single_thread);

/// The paper's three equations, each as a separate vector operation.
template <class Data>
void run_separate_updates(benchmark::State& state) {
  const Dataset& data = Data::get_instance().data();
  Eigen::VectorXd w = Eigen::VectorXd::Zero(data.n_columns());
  Eigen::VectorXd v = w;
  Eigen::VectorXd zeta = w;
  Schedule schedule = create_schedule(data);
  time_steps<Data>(state, get_eager_step_count(data),
                   [&](const auto& stream, const auto& compute_slope) {
                     const Momentum momentum = schedule.advance();
                     zeta = (momentum.alpha * v) + ((1.0 - momentum.alpha) * w);
                     const double slope = compute_slope(stream.dot(zeta.data()));
                     w = zeta;
                     add_scaled(stream.row(), -slope, w.data());
                     v = (momentum.beta * v) + ((1.0 - momentum.beta) * zeta);
                     add_scaled(stream.row(), -momentum.gamma * slope, v.data());
                   });
}
BENCHMARK_EACH_STORAGE(run_separate_updates, configure_single_thread);

}  // namespace
}  // namespace swiftmargin::bench

// Whole passes over the data: the gradient, the duality gap and the parser.
#include <array>
#include <stdexcept>
#include <string>

#include "harness.hpp"
#include "problem/constant_model.hpp"
#include "solvers/dual_ascent/factory.hpp"
#include "solvers/sgd/finite_sum.hpp"
#include "svmlight/parser.hpp"

namespace swiftmargin::bench {
namespace {

/// The squared hinge's value and gradient, at a point where every row has a positive loss.
template <class Data>
void run_gradient_pass(benchmark::State& state) {
  const Dataset& data = Data::get_instance().data();
  const std::vector<double> weights(data.n_rows(), 1.0);
  const auto problem =
      sgd::FiniteSum::create(data, create_loss("squared_hinge"), Data::get_instance().labels(),
                             weights, false, Executor(1));
  const std::vector<double> coef(data.n_columns(), 0.01);
  const Executor executor(static_cast<int>(state.range(0)));
  AlignedVector<double> result;
  for (auto _ : state) {
    benchmark::DoNotOptimize(problem.evaluate(coef, data.all_rows(), &result, executor));
  }
  report_traffic(state, Data::kRowBytes * data.n_rows(), executor.n_threads());
}
BENCHMARK_EACH_STORAGE(run_gradient_pass, configure_thread_counts);

/// The dual solver's exact evaluation of the duality gap, after one epoch.
template <class Data>
void run_gap_pass(benchmark::State& state) {
  const Dataset& data = Data::get_instance().data();
  const Executor executor(static_cast<int>(state.range(0)));
  const std::vector<double> costs(data.n_rows(), 1.0);
  std::vector<Index> positive_rows;
  for (const Index row : data.all_rows()) {
    if (Data::get_instance().labels()[row] > 0.0) positive_rows.push_back(row);
  }
  const std::array<Index, 2> positive_offsets{0, std::ssize(positive_rows)};
  const std::array positive_factors{1.0};
  const Targets targets{1, {}, positive_offsets, positive_rows, positive_factors};
  const ProblemSet problems(data, targets, costs, create_loss("squared_hinge"), Penalty{},
                            executor);
  const std::array summaries{summarize_problem(problems, 0, executor)};
  const std::array<Index, 1> problem_indices{0};
  std::vector<double> weights(data.n_columns());
  std::array intercepts{0.0};
  const Solutions solutions{Weights(weights, 1), intercepts, {}};
  SolverInput input{problems, summaries, problem_indices, solutions};
  // The estimators' default. At tol = 0, every evaluation would need the compensated certificate.
  input.criteria.tol = 1e-4;
  const auto solver = dual_ascent::kDualAscentFactory.create_solver(input, executor);
  solver->advance(executor);
  for (auto _ : state) benchmark::DoNotOptimize(solver->evaluate(executor));
  report_traffic(state, Data::kRowBytes * data.n_rows(), executor.n_threads());
}
BENCHMARK_EACH_STORAGE(run_gap_pass, configure_thread_counts);

/// Chunks of svmlight text with 16-digit values, as scikit-learn writes them.
void run_parser(benchmark::State& state) {
  Random random(0);
  std::string text;
  for (Index row = 0; row < get_entry_count() / 32768; ++row) {
    text += "+1";
    for (Index entry = 0; entry < 256; ++entry) {
      text += ' ' + std::to_string(1 + (entry * 8000) + random.draw_index(8000)) + ":0." +
              std::to_string(random.draw_index(10'000'000'000'000'000));
    }
    text += '\n';
  }
  constexpr int kChunkCount = 16;
  const Executor executor(static_cast<int>(state.range(0)));
  for (auto _ : state) {
    svmlight::Parser parser({});
    for (int chunk = 0; chunk < kChunkCount; ++chunk) {
      if (const auto error = parser.feed(text, executor)) throw std::runtime_error(*error);
    }
  }
  report_traffic(state, static_cast<double>(kChunkCount * text.size()), executor.n_threads());
}
BENCHMARK(run_parser)->Apply(configure_thread_counts);

}  // namespace
}  // namespace swiftmargin::bench

#include "training/monitor.hpp"

#include <algorithm>

namespace swiftmargin {
namespace {

std::vector<double> read_models(const PenalizedSolver& solver, const std::vector<Index>& indices,
                                const Solutions& solutions, const Executor& executor) {
  // Restore `storage` afterward: store_solutions may rescale the solver's iterate in it.
  const std::span<double> storage = solutions.weights.get_contiguous_storage();
  const std::vector<double> saved(storage.begin(), storage.end());
  solver.store_solutions(executor);
  const Index model_size = solutions.weights.column_count() + 1;
  std::vector<double> models(indices.size() * model_size);
  for (Index index = 0; index < std::ssize(indices); ++index) {
    const auto model = std::span(models).subspan(index * model_size, model_size);
    solutions.weights.load_problem(indices[index], model);
    model.back() = solutions.intercepts[indices[index]];
  }
  std::ranges::copy(saved, storage.begin());
  return models;
}

}  // namespace

Monitor create_monitor(const FitOptions& options, PenalizedSolver& solver,
                       const std::vector<Index>& indices, const Solutions& solutions,
                       const Executor& executor) {
  if (!options.monitor) return {};
  return [&](const Progress& progress) {
    return options.monitor(progress, indices, [&] {
      if (!progress.is_exact) solver.evaluate(executor);
      return read_models(solver, indices, solutions, executor);
    });
  };
}

}  // namespace swiftmargin

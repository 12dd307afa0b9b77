// Penalized fits.
#include <pybind11/functional.h>
#include <pybind11/native_enum.h>

#include "bindings/conversion.hpp"
#include "bindings/targets.hpp"
#include "matrix/statistics.hpp"
#include "training/critical_cost.hpp"
#include "training/fit.hpp"
#include "training/one_class_fit.hpp"

namespace swiftmargin::bindings {
namespace {

using PythonMonitor = std::function<bool(const Progress&, const std::vector<Index>&,
                                         const std::function<py::array_t<double>()>&)>;

/// It borrows `monitor`.
decltype(FitOptions::monitor) convert_monitor(const std::optional<PythonMonitor>& monitor) {
  if (!monitor) return {};
  return [&function = *monitor](const Progress& progress, const std::vector<Index>& indices,
                                const ModelReader& read_models) {
    return function(progress, indices, [&] { return move_to_numpy(read_models()); });
  };
}

void bind_targets(py::module_& module) {
  py::class_<OwningTargets>(module, "Targets")
      .def_static(
          "from_values",
          [](const Array<double>& values) {
            return OwningTargets{{values.shape(0), as_span(values), {}, {}, {}}, values};
          },
          "values"_a)
      .def_static(
          "from_positive_rows",
          [](const Array<Index>& offsets, const Array<Index>& rows, const Array<double>& factors) {
            return OwningTargets{
                {factors.size(), {}, as_span(offsets), as_span(rows), as_span(factors)},
                py::make_tuple(offsets, rows, factors)};
          },
          "offsets"_a, "rows"_a, "factors"_a);
}

void bind_problem_set(py::module_& module) {
  py::class_<Intercept>(module, "Intercept")
      .def(py::init<bool, double>(), "is_fitted"_a, "penalty"_a);
  // The arrays are borrowed, so none may be converted into a temporary.
  py::class_<ProblemSet>(module, "ProblemSet")
      .def(py::init([](const Dataset& data, const OwningTargets& targets,
                       const Array<double>& row_costs, const Loss& loss,
                       const Array<double>& column_weights, Intercept intercept, int n_threads,
                       double l1_ratio) {
             const Penalty penalty{as_span(column_weights), intercept, l1_ratio};
             const auto costs = as_span(row_costs);
             return call_without_gil(n_threads, [&](const Executor& executor) {
               return std::make_unique<ProblemSet>(data, targets.view, costs, loss, penalty,
                                                   executor);
             });
           }),
           "data"_a, "targets"_a, "row_costs"_a.noconvert(), "loss"_a,
           "column_weights"_a.noconvert(), "intercept"_a, "n_threads"_a, "l1_ratio"_a = 0.0,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 6>());
  module.def(
      "compute_standardization_weights",
      [](const Dataset& data, const Array<Index>& rows, const Array<double>& row_weights,
         int n_threads) {
        return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
          return compute_column_moments(data.matrix(), as_span(rows), as_span(row_weights),
                                        executor)
              .compute_standardization_weights();
        }));
      },
      "data"_a, "rows"_a, "row_weights"_a, "n_threads"_a);
}

void bind_fit(py::module_& module) {
  py::native_enum<SolverChoice>(module, "SolverChoice", "enum.Enum")
      .value("auto", SolverChoice::kAuto)
      .value("dual", SolverChoice::kDual)
      .value("newton", SolverChoice::kNewton)
      .finalize();
  py::native_enum<StartKind>(module, "StartKind", "enum.Enum")
      .value("cold", StartKind::kCold)
      .value("warm", StartKind::kWarm)
      .value("same_rows", StartKind::kSameRows)
      .finalize();
  py::class_<PathCache>(module, "PathCache").def(py::init<>());
  py::class_<SolverSummary>(module, "SolverSummary")
      .def_readonly("method", &SolverSummary::method)
      .def_readonly("objective", &SolverSummary::objective)
      .def_readonly("relative_gap", &SolverSummary::relative_gap)
      .def_readonly("passes", &SolverSummary::passes)
      .def_readonly("stop_reason", &SolverSummary::stop_reason);
  module.def(
      "compute_critical_cost_factor",
      [](const ProblemSet& problems, int n_threads) {
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return compute_critical_cost_factor(problems, executor);
        });
      },
      "problems"_a, "n_threads"_a);
  module.def(
      "fit_one_class",
      [](const Dataset& data, const Array<double>& row_weights, double nu, MutableArray model,
         SolverChoice solver, std::uint64_t seed, const StoppingCriteria& criteria,
         const std::optional<PythonMonitor>& monitor, int n_threads) {
        const FitOptions options{solver, StartKind::kCold, seed, criteria,
                                 convert_monitor(monitor)};
        const auto output = as_mutable_span(model);
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return fit_one_class(data, as_span(row_weights), nu, output, options, executor);
        });
      },
      "data"_a, "row_weights"_a, "nu"_a, "model"_a.noconvert(), "solver"_a, "seed"_a, "criteria"_a,
      "monitor"_a, "n_threads"_a);
  module.def(
      "fit_problems",
      [](const ProblemSet& problems, MutableArray weights, MutableArray intercepts,
         MutableArray duals, StartKind start, SolverChoice solver, std::uint64_t seed,
         const StoppingCriteria& criteria, const std::optional<PythonMonitor>& monitor,
         int n_threads, std::optional<PathCache*> path_cache) {
        const Solutions solutions{{as_mutable_span(weights), problems.size()},
                                  as_mutable_span(intercepts),
                                  as_mutable_span(duals)};
        FitOptions options{solver, start, seed, criteria, convert_monitor(monitor)};
        options.path_cache = path_cache.value_or(nullptr);
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return fit_problems(problems, solutions, options, executor);
        });
      },
      "problems"_a, "weights"_a.noconvert(), "intercepts"_a.noconvert(), "duals"_a.noconvert(),
      "start"_a, "solver"_a, "seed"_a, "criteria"_a, "monitor"_a, "n_threads"_a,
      "path_cache"_a = std::nullopt);
}

const Submodule kTrainingSubmodule("training", [](py::module_& module) {
  bind_targets(module);
  bind_problem_set(module);
  bind_fit(module);
});

}  // namespace
}  // namespace swiftmargin::bindings

// The SGD solver, its options and its two kinds of objective.
#include <pybind11/native_enum.h>
#include <pybind11/typing.h>

#include <numeric>

#include "bindings/conversion.hpp"
#include "solvers/sgd/finite_sum.hpp"
#include "solvers/sgd/sgd_solver.hpp"

namespace swiftmargin::bindings {
namespace {

template <class T>
py::array_t<T> copy_span(std::span<const T> values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

using ValueCallback = py::typing::Callable<double(py::array_t<double>, py::array_t<Index>)>;
using GradientCallback = py::typing::Callable<py::object(py::array_t<double>, py::array_t<Index>)>;

/// An objective defined by Python callables, which must validate their own return values.
class CallbackObjective final : public sgd::Objective {
 public:
  CallbackObjective(ValueCallback value, GradientCallback gradient, Index row_count,
                    Index parameter_count)
      : value_(std::move(value)),
        gradient_(std::move(gradient)),
        rows_(row_count),
        parameter_count_(parameter_count) {
    std::iota(rows_.begin(), rows_.end(), Index{0});
  }

  [[nodiscard]] Index get_parameter_count() const override { return parameter_count_; }
  [[nodiscard]] RowIndices get_rows() const override { return rows_; }

  sgd::Evaluation evaluate(std::span<const double> coef, RowIndices rows,
                           AlignedVector<double>* gradient,
                           const Executor& executor) const override {
    const py::gil_scoped_acquire gil;
    if (gradient != nullptr) compute_gradient(coef, rows, *gradient, executor);
    return {.loss = value_(copy_span(coef), copy_span(rows)).cast<double>()};
  }

  void compute_gradient(std::span<const double> coef, RowIndices rows,
                        AlignedVector<double>& gradient,
                        const Executor& /*executor*/) const override {
    const py::gil_scoped_acquire gil;
    const Array<double> returned = gradient_(copy_span(coef), copy_span(rows));
    gradient.assign(returned.data(), returned.data() + returned.size());
  }

 private:
  ValueCallback value_;
  GradientCallback gradient_;
  std::vector<Index> rows_;
  Index parameter_count_;
};

void bind_sgd_objectives(py::module_& module) {
  using sgd::FiniteSum;
  const py::class_<sgd::Objective> objective(module, "Objective");
  py::class_<CallbackObjective, sgd::Objective>(module, "CallbackObjective")
      .def(py::init<ValueCallback, GradientCallback, Index, Index>(), "value"_a, "gradient"_a,
           "row_count"_a, "parameter_count"_a);

  py::class_<sgd::Evaluation>(module, "Evaluation")
      .def_readonly("loss", &sgd::Evaluation::loss)
      .def_readonly("error_rate", &sgd::Evaluation::error_rate)
      .def_readonly("second_moment", &sgd::Evaluation::second_moment);

  py::class_<FiniteSum, sgd::Objective>(module, "FiniteSum")
      .def(py::init([](const Dataset& data, const Loss& loss, const Array<double>& targets,
                       const Array<double>& sample_weights, bool fit_intercept) {
             return call_without_gil(1, [&](const Executor& executor) {
               return FiniteSum::create(data, loss, as_span(targets), as_span(sample_weights),
                                        fit_intercept, executor);
             });
           }),
           "data"_a, "loss"_a, "targets"_a, "sample_weights"_a, "fit_intercept"_a,
           py::keep_alive<1, 2>())
      .def(
          "create_preconditioned",
          [](const FiniteSum& self, Index batch_size, int n_threads) {
            return call_without_gil(n_threads, [&](const Executor& executor) {
              return self.create_preconditioned(batch_size, executor);
            });
          },
          "batch_size"_a, "n_threads"_a, py::keep_alive<0, 1>())
      .def_property_readonly("parameter_count", &FiniteSum::get_parameter_count)
      .def_property_readonly("loss_smoothness", &FiniteSum::get_loss_smoothness)
      .def("compute_weighted_squared_norms",
           [](const FiniteSum& self) {
             return move_to_numpy(self.compute_weighted_squared_norms());
           })
      .def(
          "evaluate",
          [](const FiniteSum& self, const Array<double>& coef,
             const std::optional<Array<Index>>& rows, bool with_gradient, int n_threads) {
            AlignedVector<double> gradient;
            const auto evaluation = call_without_gil(n_threads, [&](const Executor& executor) {
              return self.evaluate(as_span(coef), rows ? as_span(*rows) : self.get_rows(),
                                   with_gradient ? &gradient : nullptr, executor);
            });
            return std::pair(evaluation, move_to_numpy(std::move(gradient)));
          },
          "coef"_a, "rows"_a, "with_gradient"_a, "n_threads"_a)
      .def(
          "multiply_gram",
          [](const FiniteSum& self, const Array<double>& vector, int n_threads) {
            return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
              return self.multiply_gram(as_span(vector), executor);
            }));
          },
          "vector"_a, "n_threads"_a);
}

void bind_sgd_options(py::module_& module) {
  using sgd::SgdOptions;
  py::native_enum<sgd::StepRule>(module, "StepRule", "enum.Enum")
      .value("constant", sgd::StepRule::kConstant)
      .value("capped", sgd::StepRule::kCapped)
      .value("line_search", sgd::StepRule::kLineSearch)
      .finalize();
  py::native_enum<sgd::Sampling>(module, "Sampling", "enum.Enum")
      .value("replacement", sgd::Sampling::kReplacement)
      .value("shuffle", sgd::Sampling::kShuffle)
      .value("cyclic", sgd::Sampling::kCyclic)
      .finalize();
  py::class_<SgdOptions>(module, "SgdOptions")
      .def(py::init())
      .def_readwrite("step_rule", &SgdOptions::step_rule)
      .def_readwrite("step", &SgdOptions::step)
      .def_readwrite("rho", &SgdOptions::rho)
      .def_readwrite("mu", &SgdOptions::mu)
      .def_readwrite("average", &SgdOptions::average)
      .def_readwrite("batch_size", &SgdOptions::batch_size)
      .def_readwrite("sampling", &SgdOptions::sampling)
      .def_readwrite("seed", &SgdOptions::seed)
      .def_readwrite("max_steps", &SgdOptions::max_steps)
      .def_readwrite("steps_per_evaluation", &SgdOptions::steps_per_evaluation)
      .def_readwrite("steps_per_restart", &SgdOptions::steps_per_restart)
      .def_readwrite("adaptive_restart", &SgdOptions::adaptive_restart)
      .def_readwrite("use_safeguard", &SgdOptions::use_safeguard)
      .def_readwrite("keep_best", &SgdOptions::keep_best)
      .def_readwrite("loss_scale", &SgdOptions::loss_scale);
  module.def("count_steps", &sgd::count_steps, "passes"_a, "row_count"_a, "batch_size"_a);
}

void bind_sgd_solver(py::module_& module) {
  using sgd::SgdSolver;
  py::class_<sgd::Solution>(module, "Solution")
      .def_property_readonly("coef",
                             [](const sgd::Solution& self) { return copy_span<double>(self.coef); })
      .def_readonly("loss", &sgd::Solution::loss)
      .def_readonly("gradient_norm", &sgd::Solution::gradient_norm);
  py::class_<SgdSolver, Solver>(module, "SgdSolver")
      .def(py::init([](const sgd::Objective& objective, const sgd::SgdOptions& options,
                       const Array<double>& initial_coef) {
             const py::gil_scoped_release released;
             return std::make_unique<SgdSolver>(objective, options, as_span(initial_coef));
           }),
           "objective"_a, "options"_a, "initial_coef"_a, py::keep_alive<1, 2>())
      .def_property_readonly("step", &SgdSolver::get_step)
      .def_property_readonly("restart_count", &SgdSolver::get_restart_count)
      .def_property_readonly("gradient_norms", &SgdSolver::get_gradient_norms)
      .def_property_readonly("latest", &SgdSolver::get_latest)
      .def("get_solution", &SgdSolver::get_solution, "reason"_a,
           py::return_value_policy::reference_internal);
}

const Submodule kSgdSubmodule("sgd", [](py::module_& module) {
  bind_sgd_objectives(module);
  bind_sgd_options(module);
  bind_sgd_solver(module);
});

}  // namespace
}  // namespace swiftmargin::bindings

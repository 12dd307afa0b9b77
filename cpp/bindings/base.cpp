// Types that the other submodules share: matrices, losses and the solver driver.
#include <pybind11/functional.h>
#include <pybind11/native_enum.h>

#include "bindings/conversion.hpp"
#include "losses/loss.hpp"
#include "matrix/dataset.hpp"
#include "solvers/driver.hpp"

namespace swiftmargin::bindings {
namespace {

/// Calls `action` with the array's data as a pointer to First or Second, whichever it holds.
template <class First, class Second, class Action>
OwningMatrix visit_data(const py::array& array, const Action& action) {
  if (Array<First>::check_(array)) return action(static_cast<const First*>(array.data()));
  if (Array<Second>::check_(array)) return action(static_cast<const Second*>(array.data()));
  throw py::type_error(py::str("Expected a C-contiguous {} or {} array, got dtype={}, strides={}.")
                           .format(py::dtype::of<First>(), py::dtype::of<Second>(), array.dtype(),
                                   array.attr("strides")));
}

OwningMatrix make_dense_matrix(const py::array& values) {
  return visit_data<double, float>(values, [&]<class Value>(const Value* data) {
    const Index n_columns = values.shape(1);
    return OwningMatrix{
        {DenseRows<Value>{data, n_columns}, values.shape(0), n_columns, values.size()}, values};
  });
}

OwningMatrix make_csr_matrix(const py::array& values, const py::array& columns,
                             const Array<Index>& offsets, Index n_columns) {
  check_offsets(as_span(offsets), std::min(values.size(), columns.size()));
  return visit_data<double, float>(values, [&]<class Value>(const Value* value_data) {
    return visit_data<std::int32_t, Index>(columns, [&]<class Column>(const Column* column_data) {
      const CsrRows<Value, Column> rows{value_data, column_data, offsets.data(), offsets.data() + 1,
                                        n_columns};
      return OwningMatrix{{rows, offsets.size() - 1, n_columns, as_span(offsets).back()},
                          py::make_tuple(values, columns, offsets)};
    });
  });
}

void bind_matrix(py::module_& module) {
  py::class_<OwningMatrix>(module, "Matrix")
      .def_static("dense", &make_dense_matrix, "values"_a)
      .def_static("csr", &make_csr_matrix, "values"_a, "columns"_a, "offsets"_a, "n_columns"_a)
      .def(
          "transpose",
          [](const OwningMatrix& self) { return OwningMatrix{self.view.transpose(), self.arrays}; })
      .def_property_readonly("is_column_major",
                             [](const OwningMatrix& self) { return self.view.is_column_major; })
      .def_property_readonly("n_rows", [](const OwningMatrix& self) { return self.view.n_rows; })
      .def_property_readonly("n_columns",
                             [](const OwningMatrix& self) { return self.view.n_columns; });

  py::class_<Dataset>(module, "Dataset")
      .def(py::init([](const OwningMatrix& matrix, int n_threads) {
             return call_without_gil(n_threads, [&](const Executor& executor) {
               return Dataset(matrix.view, executor);
             });
           }),
           "matrix"_a, "n_threads"_a, py::keep_alive<1, 2>())
      .def_property_readonly("n_rows", &Dataset::n_rows)
      .def_property_readonly("n_columns", &Dataset::n_columns)
      .def_property_readonly("has_duplicate_entries", &Dataset::has_duplicate_entries)
      .def_property_readonly("squared_norms",
                             [](const py::object& self) {
                               const auto norms = self.cast<const Dataset&>().squared_norms();
                               return py::array_t<double>(std::ssize(norms), norms.data(), self);
                             })
      .def("find_largest_entry", [](const Dataset& self) {
        const py::gil_scoped_release released;
        const Entry entry = find_largest_entry(self.matrix());
        return std::tuple(entry.row, entry.column, entry.value);
      });
}

void bind_losses(py::module_& module) {
  py::native_enum<TargetKind>(module, "TargetKind", "enum.Enum")
      .value("binary", TargetKind::kBinary)
      .value("real", TargetKind::kReal)
      .value("multiclass", TargetKind::kMulticlass)
      .finalize();
  py::native_enum<Link>(module, "Link", "enum.Enum")
      .value("identity", Link::kIdentity)
      .value("logit", Link::kLogit)
      .value("log", Link::kLog)
      .value("softmax", Link::kSoftmax)
      .finalize();
  py::class_<LossInfo>(module, "LossInfo")
      .def_readonly("name", &LossInfo::name)
      .def_readonly("parameter_name", &LossInfo::parameter_name)
      .def_readonly("binary_name", &LossInfo::binary_name)
      .def_readonly("target_kind", &LossInfo::target_kind)
      .def_readonly("link", &LossInfo::link)
      .def_readonly("is_smooth", &LossInfo::is_smooth)
      .def_readonly("typical_curvature", &LossInfo::typical_curvature);
  py::dict registry;
  for (const LossInfo& info : get_loss_registry()) registry[py::str(info.name)] = info;
  module.attr("LOSSES") = registry;
  py::class_<Loss>(module, "Loss")
      .def(py::init(&create_loss), "name"_a, "parameter"_a = 0.0)
      .def(
          "compute_values",
          [](const Loss& loss, const Array<double>& scores, const Array<double>& targets) {
            return move_to_numpy(compute_loss_values(loss, as_span(scores), as_span(targets)));
          },
          "scores"_a, "targets"_a);
}

void bind_driver(py::module_& module) {
  py::native_enum<StopReason>(module, "StopReason", "enum.Enum")
      .value("converged", StopReason::kConverged)
      .value("max_passes", StopReason::kMaxPasses)
      .value("max_seconds", StopReason::kMaxSeconds)
      .value("callback", StopReason::kCallback)
      .value("stalled", StopReason::kStalled)
      .value("diverged", StopReason::kDiverged)
      .finalize();
  py::class_<Progress>(module, "Progress")
      .def_readonly("method", &Progress::method)
      .def_readonly("passes", &Progress::passes)
      .def_readonly("objective", &Progress::objective)
      .def_readonly("error", &Progress::error)
      .def_readonly("is_exact", &Progress::is_exact)
      .def_readonly("seconds", &Progress::seconds);
  py::class_<StoppingCriteria>(module, "StoppingCriteria")
      .def(py::init<double, double, double>(), "tol"_a, "max_passes"_a, "max_seconds"_a);
  py::class_<SolverTrace>(module, "SolverTrace")
      .def_readonly("stop_reason", &SolverTrace::stop_reason)
      .def_property_readonly("history", [](const SolverTrace& self) { return self.history; });
  const py::class_<Solver> solver_class(module, "Solver");
  module.def(
      "run",
      [](Solver& solver, const StoppingCriteria& criteria, const Monitor& monitor, int n_threads) {
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return run_solver(solver, criteria, monitor, executor);
        });
      },
      "solver"_a, "criteria"_a, "monitor"_a, "n_threads"_a);
}

const Submodule kBaseBindings("base", [](py::module_& module) {
  bind_matrix(module);
  bind_losses(module);
  bind_driver(module);
});

}  // namespace
}  // namespace swiftmargin::bindings

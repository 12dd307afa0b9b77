// partial_fit of the penalized estimators.
#include "bindings/conversion.hpp"
#include "bindings/targets.hpp"
#include "streaming/update.hpp"

namespace swiftmargin::bindings {
namespace {

void bind_streaming_arguments(py::module_& module) {
  using streaming::FrequentColumns;
  py::class_<FrequentColumns>(module, "FrequentColumns")
      .def(py::init([](const Array<Index>& columns, const Array<double>& counts,
                       const Array<double>& means) {
             return FrequentColumns{{columns.data(), columns.data() + columns.size()},
                                    {counts.data(), counts.data() + counts.size()},
                                    {means.data(), means.data() + means.size()}};
           }),
           "columns"_a, "counts"_a, "means"_a)
      .def("to_arrays", [](const FrequentColumns& self) {
        return std::tuple(move_to_numpy(self.columns), move_to_numpy(self.counts),
                          move_to_numpy(self.means));
      });
  // These two structures borrow their arrays.
  py::class_<streaming::Batch>(module, "Batch")
      .def(py::init([](const Dataset& data, const OwningTargets& targets,
                       const Array<double>& row_costs, const Loss& loss, Intercept intercept) {
             return streaming::Batch{data, targets.view, as_span(row_costs), loss, intercept};
           }),
           "data"_a, "targets"_a, "row_costs"_a.noconvert(), "loss"_a, "intercept"_a,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());
  py::class_<streaming::State>(module, "State")
      .def(py::init([](MutableArray& weights, MutableArray& intercepts, MutableArray& curvature,
                       MutableArray& log_discounts, MutableArray& shift,
                       std::optional<FrequentColumns> frequent) {
             return streaming::State{as_mutable_span(weights),
                                     as_mutable_span(intercepts),
                                     as_mutable_span(curvature),
                                     curvature.ndim() == 3 ? curvature.shape(2) : 0,
                                     as_mutable_span(log_discounts),
                                     as_mutable_span(shift),
                                     std::move(frequent)};
           }),
           "weights"_a.noconvert(), "intercepts"_a.noconvert(), "curvature"_a.noconvert(),
           "log_discounts"_a.noconvert(), "shift"_a.noconvert(), "frequent"_a,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>());
}

void bind_streaming_update(py::module_& module) {
  py::class_<streaming::Update>(module, "Update")
      .def_readonly("frequent", &streaming::Update::frequent)
      .def_readonly("is_applied", &streaming::Update::is_applied)
      .def_readonly("summaries", &streaming::Update::summaries)
      .def_readonly("initial_losses", &streaming::Update::initial_losses);
  module.def(
      "compute_update",
      [](const streaming::Batch& batch, const streaming::State& state, double forgetting_factor,
         const StoppingCriteria& criteria, int n_threads) {
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return streaming::compute_update(batch, state, forgetting_factor, criteria, executor);
        });
      },
      "batch"_a, "state"_a, "forgetting_factor"_a, "criteria"_a, "n_threads"_a);
  module.def(
      "compute_curvature_update",
      [](const streaming::Batch& batch, const streaming::State& state, int n_threads) {
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return streaming::compute_curvature_update(batch, state, executor);
        });
      },
      "batch"_a, "state"_a, "n_threads"_a);
  module.def("swap_update", &streaming::swap_update, "update"_a, "state"_a);
  module.def(
      "compute_shift",
      [](const streaming::Batch& batch, int n_threads) {
        return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
          return streaming::compute_shift(batch, executor);
        }));
      },
      "batch"_a, "n_threads"_a);
}

const Submodule kStreamingSubmodule(
    "streaming",
    [](py::module_& module) {
      bind_streaming_arguments(module);
      bind_streaming_update(module);
    },
    "training");

}  // namespace
}  // namespace swiftmargin::bindings

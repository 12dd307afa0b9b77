// Batch and streaming training of the accelerated perceptron.
#include "training/perceptron.hpp"

#include <pybind11/functional.h>

#include "bindings/conversion.hpp"
#include "training/perceptron_stream.hpp"

namespace swiftmargin::bindings {
namespace {

AlignedVector<double> copy_to_aligned(const Array<double>& array) {
  return {array.data(), array.data() + array.size()};
}

void bind_perceptron_arguments(py::module_& module) {
  // Both structures borrow their arrays.
  py::class_<perceptron::TrainingData>(module, "TrainingData")
      .def(py::init([](const Dataset& data, const Array<double>& sample_weights,
                       const Array<Index>& positive_offsets, const Array<Index>& positive_rows,
                       bool fit_intercept) {
             return perceptron::TrainingData{data, as_span(sample_weights),
                                             as_span(positive_offsets), as_span(positive_rows),
                                             fit_intercept};
           }),
           "data"_a, "sample_weights"_a.noconvert(), "positive_offsets"_a.noconvert(),
           "positive_rows"_a.noconvert(), "fit_intercept"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>());
  py::class_<perceptron::ModelView>(module, "ModelView")
      .def(py::init([](MutableArray& weights, MutableArray& intercepts) {
             return perceptron::ModelView{as_mutable_span(weights), as_mutable_span(intercepts)};
           }),
           "weights"_a.noconvert(), "intercepts"_a.noconvert(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>());
}

void bind_perceptron_fit(py::module_& module) {
  using perceptron::FitSummary;
  py::class_<FitSummary>(module, "FitSummary")
      .def_readonly("stop_reason", &FitSummary::stop_reason)
      .def_readonly("error_rate", &FitSummary::error_rate)
      .def_readonly("passes", &FitSummary::passes)
      .def_readonly("rows_per_pass", &FitSummary::rows_per_pass);
  module.def(
      "fit",
      [](const perceptron::TrainingData& training, const StoppingCriteria& criteria,
         std::uint64_t seed, const std::optional<perceptron::ProgressCallback>& callback,
         const perceptron::ModelView& model, int n_threads) {
        const perceptron::ProgressCallback on_progress = callback.value_or(nullptr);
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return perceptron::fit(training, criteria, seed, on_progress, model, executor);
        });
      },
      "training"_a, "criteria"_a, "seed"_a, "callback"_a, "model"_a, "n_threads"_a);
}

void bind_perceptron_stream(py::module_& module) {
  using perceptron::StreamState;
  const auto copy_array = [](const AlignedVector<double>& values) { return move_to_numpy(values); };
  py::class_<StreamState>(module, "StreamState")
      .def(py::init([](const Array<double>& records, const Array<double>& factors, double t,
                       Index seen_row_count, const Array<double>& moments, Index moment_row_count,
                       const Array<double>& column_scales, const Array<double>& scaled_means,
                       double intercept_diagonal, double squared_intercept_scale,
                       double mean_squared_norm) {
             return StreamState{
                 .records = copy_to_aligned(records),
                 .factors = {factors.at(0), factors.at(1), factors.at(2)},
                 .problem_count = records.shape(1),
                 .t = t,
                 .seen_row_count = seen_row_count,
                 .statistics = std::make_shared<sgd::ColumnStatistics>(
                     sgd::ColumnStatistics{copy_to_aligned(moments), moment_row_count}),
                 .preconditioner =
                     std::make_shared<sgd::DiagonalPreconditioner>(sgd::DiagonalPreconditioner{
                         copy_to_aligned(column_scales), copy_to_aligned(scaled_means),
                         intercept_diagonal, squared_intercept_scale, mean_squared_norm})};
           }),
           "records"_a, "factors"_a, "t"_a, "seen_row_count"_a, "moments"_a, "moment_row_count"_a,
           "column_scales"_a, "scaled_means"_a, "intercept_diagonal"_a, "squared_intercept_scale"_a,
           "mean_squared_norm"_a)
      .def_readonly("problem_count", &StreamState::problem_count)
      .def_readonly("t", &StreamState::t)
      .def_readonly("seen_row_count", &StreamState::seen_row_count)
      .def_property_readonly("records",
                             [=](const StreamState& self) { return copy_array(self.records); })
      .def_property_readonly("factors",
                             [=](const StreamState& self) {
                               return copy_array({self.factors.u_in_w, self.factors.u_in_model,
                                                  self.factors.z_in_model});
                             })
      .def_property_readonly(
          "moments", [=](const StreamState& self) { return copy_array(self.statistics->moments); })
      .def_property_readonly("moment_row_count",
                             [](const StreamState& self) { return self.statistics->row_count; })
      .def_property_readonly(
          "column_scales",
          [=](const StreamState& self) { return copy_array(self.preconditioner->column_scales); })
      .def_property_readonly(
          "scaled_means",
          [=](const StreamState& self) { return copy_array(self.preconditioner->scaled_means); })
      .def_property_readonly(
          "intercept_diagonal",
          [](const StreamState& self) { return self.preconditioner->intercept_diagonal; })
      .def_property_readonly(
          "squared_intercept_scale",
          [](const StreamState& self) { return self.preconditioner->squared_intercept_scale; })
      .def_property_readonly("mean_squared_norm", [](const StreamState& self) {
        return self.preconditioner->mean_squared_norm;
      });
  module.def("create_stream", &perceptron::create_stream, "model"_a, "seen_row_count"_a,
             "fit_intercept"_a);
  module.def("read_model", &perceptron::read_model, "state"_a, "model"_a);
  module.def("assign_model", &perceptron::assign_model, "state"_a, "model"_a);
  py::class_<perceptron::StreamUpdate>(module, "StreamUpdate")
      .def_readonly("is_applied", &perceptron::StreamUpdate::is_applied);
  module.def("swap_update", &perceptron::swap_update, "update"_a, "state"_a);
  module.def(
      "compute_update",
      [](const perceptron::TrainingData& batch, const StreamState& state, std::uint64_t seed,
         int n_threads) {
        return call_without_gil(n_threads, [&](const Executor& executor) {
          return perceptron::compute_update(batch, state, seed, executor);
        });
      },
      "batch"_a, "state"_a, "seed"_a, "n_threads"_a);
}

const Submodule kPerceptronSubmodule("perceptron", [](py::module_& module) {
  bind_perceptron_arguments(module);
  bind_perceptron_fit(module);
  bind_perceptron_stream(module);
});

}  // namespace
}  // namespace swiftmargin::bindings

// Prediction from a linear model.
#include "model/prediction.hpp"

#include "bindings/conversion.hpp"

namespace swiftmargin::bindings {
namespace {

/// Python's `Scorer`: a view, and references that keep its arrays alive.
struct OwningScorer {
  Scorer view;
  py::object arrays;
};

template <class Value, class Integer>
OwningScorer create_sparse_scorer(const Array<Integer>& offsets, const Array<Integer>& models,
                                  const Array<Value>& values, const Array<double>& intercepts) {
  const CscWeights<Value, Integer> weights{as_span(offsets), as_span(models), as_span(values)};
  return {{intercepts.size(), nullptr, intercepts.data(), weights},
          py::make_tuple(offsets, models, values, intercepts)};
}

template <class Integer>
OwningScorer dispatch_value_type(const py::array& offsets, const py::array& models,
                                 const py::array& values, const Array<double>& intercepts) {
  return py::isinstance<py::array_t<float>>(values)
             ? create_sparse_scorer<float, Integer>(offsets, models, values, intercepts)
             : create_sparse_scorer<double, Integer>(offsets, models, values, intercepts);
}

void bind_scorer(py::module_& module) {
  py::class_<OwningScorer>(module, "Scorer")
      .def_static(
          "dense",
          [](const Array<double>& weights, const Array<double>& intercepts) {
            return OwningScorer{{intercepts.size(), weights.data(), intercepts.data()},
                                py::make_tuple(weights, intercepts)};
          },
          "weights"_a, "intercepts"_a)
      .def_static(
          "csc",
          [](const py::array& offsets, const py::array& models, const py::array& values,
             const Array<double>& intercepts) {
            using Narrow = py::array_t<std::int32_t>;
            return py::isinstance<Narrow>(offsets) && py::isinstance<Narrow>(models)
                       ? dispatch_value_type<std::int32_t>(offsets, models, values, intercepts)
                       : dispatch_value_type<std::int64_t>(offsets, models, values, intercepts);
          },
          "offsets"_a, "models"_a, "values"_a, "intercepts"_a);
}

template <class Value>
using PredictFunction = void (*)(const Matrix&, RowIndices, const Scorer&, Value*, const Executor&);

template <class Value>
void bind_prediction(py::module_& module, const char* name, PredictFunction<Value> predict,
                     bool has_value_per_model) {
  module.def(
      name,
      [=](const OwningMatrix& matrix, const Array<Index>& rows, const OwningScorer& scorer,
          int n_threads) {
        py::array_t<Value> result(rows.size() * (has_value_per_model ? scorer.view.count : 1));
        Value* const values = result.mutable_data();
        const RowIndices row_indices = as_span(rows);
        call_without_gil(n_threads, [&](const Executor& executor) {
          predict(matrix.view, row_indices, scorer.view, values, executor);
        });
        return result;
      },
      "matrix"_a, "rows"_a, "scorer"_a, "n_threads"_a);
}

void bind_label_prediction(py::module_& module) {
  module.def(
      "predict_top_k",
      [](const OwningMatrix& matrix, const Array<Index>& rows, const OwningScorer& scorer,
         int n_threads, Index k) {
        Ranking ranking = call_without_gil(n_threads, [&](const Executor& executor) {
          return predict_top_k(matrix.view, as_span(rows), scorer.view, k, executor);
        });
        return std::pair(move_to_numpy(std::move(ranking.models)),
                         move_to_numpy(std::move(ranking.scores)));
      },
      "matrix"_a, "rows"_a, "scorer"_a, "n_threads"_a, "k"_a);
  module.def(
      "predict_label_sets",
      [](const OwningMatrix& matrix, const Array<Index>& rows, const OwningScorer& scorer,
         int n_threads) {
        LabelSets sets = call_without_gil(n_threads, [&](const Executor& executor) {
          return predict_label_sets(matrix.view, as_span(rows), scorer.view, executor);
        });
        return std::pair(move_to_numpy(std::move(sets.offsets)),
                         move_to_numpy(std::move(sets.models)));
      },
      "matrix"_a, "rows"_a, "scorer"_a, "n_threads"_a);
}

const Submodule kPredictionSubmodule("model", [](py::module_& module) {
  bind_scorer(module);
  bind_prediction<double>(module, "predict_scores", &predict_scores, true);
  bind_prediction<Index>(module, "predict_classes", &predict_classes, false);
  bind_label_prediction(module);
});

}  // namespace
}  // namespace swiftmargin::bindings

// The growth checker's passes over the data.
#include "bindings/conversion.hpp"
#include "diagnostics/dense_block.hpp"
#include "diagnostics/duplicate_rows.hpp"
#include "diagnostics/error_bounds.hpp"
#include "solvers/sgd/column_statistics.hpp"

namespace swiftmargin::bindings {
namespace {

void bind_diagnostics(py::module_& module) {
  module.def("compute_column_moments", [](const Dataset& data, int n_threads) {
    return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
      return sgd::compute_column_statistics(data.matrix(), data.all_rows(), executor).moments;
    }));
  });
  module.def("compute_bounded_scores", [](const Dataset& data, const Array<double>& weights,
                                          double intercept, int n_threads) {
    auto result = call_without_gil(n_threads, [&](const Executor& executor) {
      return diagnostics::compute_bounded_scores(data, as_span(weights), intercept, executor);
    });
    return std::pair(move_to_numpy(std::move(result.scores)),
                     move_to_numpy(std::move(result.error_bounds)));
  });
  module.def("bound_combination_norm", [](const Dataset& data, const Array<Index>& rows,
                                          const Array<double>& factors, int n_threads) {
    return call_without_gil(n_threads, [&](const Executor& executor) {
      return diagnostics::bound_combination_norm(data, as_span(rows), as_span(factors), executor);
    });
  });
  module.def("find_duplicate_rows", [](const Dataset& data, int n_threads) {
    return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
      return diagnostics::find_duplicate_rows(data, executor);
    }));
  });
  module.def("copy_dense_block", [](const Dataset& data, Index begin, Index end,
                                    const Array<Index>& column_map, Index width) {
    return move_to_numpy(
        diagnostics::copy_dense_block(data, begin, end, as_span(column_map), width));
  });
}

const Submodule kDiagnosticsSubmodule("diagnostics", &bind_diagnostics);

}  // namespace
}  // namespace swiftmargin::bindings

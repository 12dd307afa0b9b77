// Fits on a cluster: the workers' task functions, and the client's entry point.
#include <pybind11/functional.h>

#include <tuple>

#include "bindings/conversion.hpp"
#include "distributed/admm_epoch.hpp"
#include "distributed/block.hpp"
#include "distributed/compact_dataset.hpp"
#include "distributed/fit.hpp"
#include "distributed/multiclass_fit.hpp"
#include "distributed/protocol.hpp"
#include "matrix/products.hpp"

namespace swiftmargin::bindings {
namespace {

using ByteArray = Array<std::uint8_t>;

/// Forwards to the methods of a Python object.
class PythonCoordinator final : public distributed::Coordinator {
 public:
  explicit PythonCoordinator(py::handle object) : object_(object) {}

  distributed::Bytes reduce(distributed::Bytes request, bool changes_state) override {
    const py::gil_scoped_acquire gil;
    const ByteArray sum = object_.attr("reduce")(move_to_numpy(std::move(request)), changes_state);
    return {sum.data(), sum.data() + sum.size()};
  }

  void rotate_columns(const std::vector<Index>& columns, std::span<const double> means,
                      std::span<const double> factor,
                      const std::vector<double>& column_weights) override {
    const py::gil_scoped_acquire gil;
    const Index count = std::ssize(columns);
    object_.attr("rotate_columns")(
        Array<Index>(count, columns.data()), Array<double>(count, means.data()),
        py::array_t<double, py::array::f_style>({count, count}, factor.data()),
        Array<double>(count, column_weights.data()));
  }

  distributed::AdmmReport iterate_admm(const distributed::AdmmParameters& parameters) override {
    const py::gil_scoped_acquire gil;
    const py::object report = object_.attr("iterate_admm")(
        parameters.initial_intercept, parameters.relaxation, parameters.admm_penalty);
    const auto get_field = [&](const char* name) { return report.attr(name).cast<double>(); };
    return {get_field("loss"),
            get_field("fenchel_young_gap"),
            get_field("squared_weight_norm"),
            get_field("squared_distance"),
            get_field("intercept"),
            get_field("positive_dual_sum"),
            get_field("negative_dual_sum"),
            get_field("rows_read")};
  }

  std::vector<double> load_admm_solution() override {
    const py::gil_scoped_acquire gil;
    const Array<double> model = object_.attr("load_admm_solution")();
    return {model.data(), model.data() + model.size()};
  }

 private:
  py::handle object_;
};

void bind_block_data(py::module_& module) {
  using distributed::CompactDataset;
  py::class_<CompactDataset>(module, "CompactDataset")
      .def(py::init([](const Dataset& data, int n_threads) {
             return call_without_gil(n_threads, [&](const Executor& executor) {
               return std::make_unique<CompactDataset>(data, executor);
             });
           }),
           "data"_a, "n_threads"_a, py::keep_alive<1, 2>())
      .def_property_readonly("data", &CompactDataset::get_data)
      .def_property_readonly("columns", [](const py::object& self) {
        const auto columns = self.cast<const CompactDataset&>().get_columns();
        return py::array_t<std::uint32_t>(std::ssize(columns), columns.data(), self);
      });

  const auto bind_product = [&](const char* name, auto compute) {
    module.def(
        name,
        [=](const Dataset& data, const Array<double>& vector, int n_threads) {
          return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
            return compute(data, as_span(vector), executor);
          }));
        },
        "data"_a, "vector"_a, "n_threads"_a);
  };
  bind_product("multiply", [](const Dataset& data, auto weights, const Executor& executor) {
    std::vector<double> products(data.n_rows());
    multiply(data.matrix(), data.all_rows(), weights.data(), products.data(), executor);
    return products;
  });
  bind_product("multiply_squares", [](const Dataset& data, auto scales, const Executor& executor) {
    return compute_scaled_squared_norms(data.matrix(), data.all_rows(), scales, executor);
  });
  for (const auto& [name, add] : {std::pair("multiply_transposed", &add_transposed),
                                  std::pair("multiply_squares_transposed", &add_squares)}) {
    bind_product(name, [add = add](const Dataset& data, auto factors, const Executor& executor) {
      std::vector<double> total(data.n_columns());
      add(data.matrix(), data.all_rows(), factors.data(), total, executor);
      return total;
    });
  }
}

void bind_block_tasks(py::module_& module) {
  module.def(
      "execute_request",
      [](const ProblemSet& problems, Index problem, const Array<std::uint32_t>& columns,
         const ByteArray& state, const ByteArray& request, bool returns_state, int n_threads) {
        auto result = call_without_gil(n_threads, [&](const Executor& executor) {
          return distributed::execute_request({problems, problem, as_span(columns)}, as_span(state),
                                              as_span(request), returns_state, executor);
        });
        return std::tuple(move_to_numpy(std::move(result.state)),
                          move_to_numpy(std::move(result.response)));
      },
      "problems"_a, "problem"_a, "columns"_a, "state"_a, "request"_a, "returns_state"_a,
      "n_threads"_a, "Return the new state and the response.");
  module.def(
      "create_state",
      [](const ProblemSet& problems, Index problem, const Array<double>& duals) {
        return move_to_numpy(distributed::create_state(problems, problem, as_span(duals)));
      },
      "problems"_a, "problem"_a, "duals"_a);
  module.def(
      "add_responses",
      [](const std::vector<ByteArray>& responses, Index column_count) {
        std::vector<distributed::ByteView> views(responses.size());
        std::ranges::transform(responses, views.begin(), &as_span<std::uint8_t>);
        return move_to_numpy(call_without_gil(
            1, [&](const Executor&) { return distributed::add_responses(views, column_count); }));
      },
      "responses"_a, "column_count"_a);
  module.def(
      "compute_column_moments",
      [](const Dataset& data, const Array<Index>& rows, const Array<double>& row_weights,
         int n_threads) {
        return move_to_numpy(call_without_gil(n_threads, [&](const Executor& executor) {
          distributed::Response response;
          response.moments =
              compute_column_moments(data.matrix(), as_span(rows), as_span(row_weights), executor);
          return response.serialize();
        }));
      },
      "data"_a, "rows"_a, "row_weights"_a, "n_threads"_a, "Return the moments as a response.");
  module.def(
      "compute_standardization_weights",
      [](const ByteArray& response) {
        const ColumnMoments moments = distributed::Response::deserialize(as_span(response)).moments;
        return move_to_numpy(moments.compute_standardization_weights());
      },
      "response"_a);
  module.def(
      "run_admm_epoch",
      [](const ProblemSet& problems, Index problem, const Array<double>& inverse_diagonal,
         const Array<double>& row_projections, const Array<double>& coordinate_curvatures,
         double rank_one_coefficient, const Array<double>& consensus_model, MutableArray duals,
         MutableArray model, double projection, std::uint64_t seed, int n_threads) {
        const distributed::InverseMetric metric{as_span(inverse_diagonal), as_span(row_projections),
                                                as_span(coordinate_curvatures),
                                                rank_one_coefficient};
        const distributed::LocalIterate iterate{as_mutable_span(duals), as_mutable_span(model),
                                                projection};
        const auto summary = call_without_gil(n_threads, [&](const Executor& executor) {
          return run_admm_epoch(problems, problem, metric, as_span(consensus_model), iterate, seed,
                                executor);
        });
        return std::tuple(summary.gap_terms.loss, summary.gap_terms.fenchel_young_gap,
                          summary.duals.positive, summary.duals.negative, summary.rows_read);
      },
      "problems"_a, "problem"_a, "inverse_diagonal"_a, "row_projections"_a,
      "coordinate_curvatures"_a, "rank_one_coefficient"_a, "consensus_model"_a,
      "duals"_a.noconvert(), "model"_a.noconvert(), "projection"_a, "seed"_a, "n_threads"_a,
      "Return the loss, the Fenchel-Young gap, the two sums of duals and the rows read.");
}

void bind_cluster_fit(py::module_& module) {
  module.def("get_max_message_size", &distributed::get_max_message_size, "column_count"_a);
  module.def(
      "fit_problem",
      [](const py::object& coordinator, const Loss& loss, const Array<double>& column_weights,
         Intercept intercept, Index block_count, SolverChoice solver,
         const StoppingCriteria& criteria, double time_share_count,
         const std::optional<Monitor>& monitor, MutableArray model) {
        PythonCoordinator adapter(coordinator);
        const distributed::ClusterProblem problem{
            loss, {as_span(column_weights), intercept}, model.size() - 1, block_count};
        const Monitor callback = monitor.value_or(nullptr);
        const auto output = as_mutable_span(model);
        return call_without_gil(1, [&](const Executor& executor) {
          return fit_problem(adapter, problem, solver, criteria.share_time(time_share_count),
                             callback, output, executor);
        });
      },
      "coordinator"_a, "loss"_a, "column_weights"_a, "intercept"_a, "block_count"_a, "solver"_a,
      "criteria"_a, "time_share_count"_a, "monitor"_a, "model"_a.noconvert(),
      "Fit one problem in 1 / time_share_count of the remaining time.");
  module.def(
      "fit_multiclass",
      [](const py::object& coordinator, const Loss& loss, const Array<double>& column_weights,
         Intercept intercept, Index block_count, const StoppingCriteria& criteria,
         const Monitor& monitor, MutableArray weights, MutableArray intercepts) {
        PythonCoordinator adapter(coordinator);
        const Solutions solutions{
            {as_mutable_span(weights), intercepts.size()}, as_mutable_span(intercepts), {}};
        const distributed::ClusterProblem problem{loss,
                                                  {as_span(column_weights), intercept},
                                                  solutions.weights.column_count(),
                                                  block_count};
        return call_without_gil(1, [&](const Executor& executor) {
          return distributed::fit_multiclass(adapter, problem, criteria, monitor, solutions,
                                             executor);
        });
      },
      "coordinator"_a, "loss"_a, "column_weights"_a, "intercept"_a, "block_count"_a, "criteria"_a,
      "monitor"_a, "weights"_a.noconvert(), "intercepts"_a.noconvert());
}

const Submodule kDistributedSubmodule(
    "distributed",
    [](py::module_& module) {
      bind_block_data(module);
      bind_block_tasks(module);
      bind_cluster_fit(module);
    },
    "training");

}  // namespace
}  // namespace swiftmargin::bindings

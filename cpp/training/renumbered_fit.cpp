#include "training/renumbered_fit.hpp"

#include <algorithm>

#include "matrix/renumbered_matrix.hpp"
#include "problem/conditioning.hpp"

namespace swiftmargin {
namespace {

/// Renumbering an entry costs about as much as this many weights cost a solver.
constexpr double kWeightsPerEntry = 8.0;
/// Above this condition number, a fit takes enough passes to amortize renumbering.
constexpr double kMaxConditionNumber = 10.0;
constexpr Index kMinColumnCount = 10'000;

/// Moves the entries of consecutive models to `indices`, whose last element is the intercept's.
std::vector<double> expand_models(std::span<const double> models,
                                  std::span<const std::uint32_t> indices) {
  const std::size_t model_size = std::size_t{indices.back()} + 1;
  std::vector<double> expanded(models.size() / indices.size() * model_size);
  for (std::size_t entry = 0; entry < models.size(); ++entry) {
    expanded[(entry / indices.size() * model_size) + indices[entry % indices.size()]] =
        models[entry];
  }
  return expanded;
}

}  // namespace

bool should_remove_empty_columns(const ProblemSet& problems) {
  const Matrix& matrix = problems.matrix();
  const double weight_count =
      static_cast<double>(matrix.n_columns) * static_cast<double>(problems.size());
  if (matrix.n_columns <= std::max(matrix.n_entries, kMinColumnCount) || matrix.is_column_major) {
    return false;
  }
  return weight_count > kWeightsPerEntry * static_cast<double>(matrix.n_entries) ||
         (!problems.penalty().has_l1_term() &&
          estimate_condition_number(problems) > kMaxConditionNumber);
}

std::vector<SolverSummary> fit_nonempty_columns(const ProblemSet& problems,
                                                const Solutions& solutions,
                                                const FitOptions& options,
                                                const Executor& executor) {
  const RenumberedMatrix renumbered(problems.matrix());
  const Dataset data(renumbered.get_matrix(), executor);
  const std::span<const std::uint32_t> columns = renumbered.get_columns();

  Penalty penalty = problems.penalty();
  std::vector<double> column_weights(penalty.is_uniform() ? 0 : data.n_columns());
  for (Index column = 0; column < std::ssize(column_weights); ++column) {
    column_weights[column] = penalty.column_weights[columns[column]];
  }
  penalty.column_weights = column_weights;

  Buffer<double> values(data.n_columns() * problems.size());
  const Weights weights(values.span(), problems.size());
  const auto for_each_weight = [&](const auto& action) {
    for (Index column = 0; column < data.n_columns(); ++column) {
      for (Index problem = 0; problem < problems.size(); ++problem) action(column, problem);
    }
  };
  if (options.start != StartKind::kCold) {
    for_each_weight([&](Index column, Index problem) {
      weights.set_weight(column, problem, solutions.weights.get_weight(columns[column], problem));
    });
    for (Index column = 0; column < problems.matrix().n_columns; ++column) {
      for (Index problem = 0; problem < problems.size(); ++problem) {
        solutions.weights.set_weight(column, problem, 0.0);
      }
    }
  }

  FitOptions renumbered_options = options;
  renumbered_options.path_cache = nullptr;  // It would outlive `data`.
  if (options.monitor) {
    renumbered_options.monitor = [&](const Progress& progress, const std::vector<Index>& indices,
                                     const ModelReader& read_models) {
      return options.monitor(progress, indices,
                             [&] { return expand_models(read_models(), columns); });
    };
  }
  auto summaries = fit_problems(
      {data, problems.targets(), problems.row_costs(), problems.loss(), penalty, executor},
      {weights, solutions.intercepts, solutions.duals}, renumbered_options, executor);
  for_each_weight([&](Index column, Index problem) {
    solutions.weights.set_weight(columns[column], problem, weights.get_weight(column, problem));
  });
  return summaries;
}

}  // namespace swiftmargin

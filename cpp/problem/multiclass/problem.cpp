#include "problem/multiclass/problem.hpp"

#include "matrix/multioutput_products.hpp"
#include "problem/multiclass/intercepts.hpp"
#include "problem/multiclass/merged_columns.hpp"

namespace swiftmargin::multiclass {
namespace {

/// The intercept of a removed class. The other scores sum to zero, and exp(-750) is 0 in float64.
constexpr double kRemovedIntercept = -750.0;

MergedColumns::Source get_source(const Problem& problem, Index column) {
  return problem.merged_columns != nullptr ? problem.merged_columns->get_source(column)
                                           : MergedColumns::Source{column, 1.0};
}

}  // namespace

Problem::Problem(const ProblemSummary& problem_summary, std::span<const double> problem_costs)
    : summary(problem_summary), loss(get_vector_loss(summary.loss)) {
  for (Index problem = 0; problem < std::ssize(problem_costs); ++problem) {
    if (problem_costs[problem] > 0.0 || !intercept().is_free()) classes.push_back(problem);
  }
  class_costs.resize(class_count());
  for (Index label = 0; label < class_count(); ++label)
    class_costs[label] = problem_costs[classes[label]];
  penalties.setConstant(column_count() + 1, intercept().penalty);
  for (Index column = 0; column < column_count(); ++column)
    penalties[column] = summary.penalty.get_column_weight(column);
  inverse_penalties = (penalties > 0.0).select(penalties.inverse(), 0.0);
}

/// With constant scores, each class reduces to one row.
void Problem::fit_constant_model(const Executor& executor) {
  const double penalty = intercept().penalty;
  constant_intercepts.setZero(class_count());
  if (class_count() < 2) return;
  if (intercept().is_free() || (intercept().is_fitted && !summary.penalty.has_l1_term())) {
    constant_intercepts = loss.fit_constant_scores(class_costs, penalty);
    if (penalty > 0.0 && is_smooth()) {
      LabeledRows rows;
      for (Index label = 0; label < class_count(); ++label)
        rows.append(label, label, class_costs[label]);
      const RowValues scores = RowValues::Zero(class_count(), class_count());
      constant_intercepts = find_intercept_shifts(
          create_intercept_objective(*this, rows, scores, executor), class_count(), penalty);
    }
  }
  summary.constant.objective = 0.5 * penalty * constant_intercepts.square().sum();
  for (Index label = 0; label < class_count(); ++label) {
    Eigen::ArrayXd scores = constant_intercepts;
    summary.constant.objective += class_costs[label] * loss.differentiate(scores, label);
  }
}

double Problem::compute_inner_product(VectorView first, VectorView second) const {
  return ((as_matrix(first) * as_matrix(second)).colwise().sum() * penalties.transpose()).sum();
}

double Problem::compute_penalty(VectorView model) const {
  const double l2_term = 0.5 * compute_inner_product(model, model);
  if (!summary.penalty.has_l1_term()) return l2_term;
  const double l1_term =
      (as_matrix(model).abs().colwise().sum() * penalties.sqrt().transpose()).sum();
  return ((1.0 - summary.penalty.l1_ratio) * l2_term) + (summary.penalty.l1_ratio * l1_term);
}

void Problem::differentiate_penalty(VectorView model, MutableVectorView gradient) const {
  const double l2_ratio = 1.0 - summary.penalty.l1_ratio;
  for (Index column = 0; column <= column_count(); ++column)
    as_matrix(gradient).col(column) = (l2_ratio * penalties[column]) * as_matrix(model).col(column);
}

double Problem::compute_dual_norm(VectorView gradient) const {
  return std::sqrt(
      (as_matrix(gradient).square().colwise().sum() * inverse_penalties.transpose()).sum());
}

Vector Problem::create_constant_model() const {
  Vector model = Vector::Zero(model_size());
  model.tail(class_count()) = constant_intercepts;
  return model;
}

Vector Problem::load_model(const Solutions& solutions) const {
  Vector model = create_constant_model();
  auto values = as_matrix(model);
  for (Index column = 0, end = solutions.weights.column_count(); column < end; ++column) {
    const auto [source, factor] = get_source(*this, column);
    for (Index label = 0; label < class_count(); ++label)
      values(label, source) += factor * solutions.weights.get_weight(column, classes[label]);
  }
  for (Index label = 0; label < class_count() && intercept().is_fitted; ++label)
    values(label, column_count()) = solutions.intercepts[classes[label]];
  if (!summary.penalty.has_l1_term()) values.rowwise() -= values.colwise().mean().eval();
  if (intercept().is_free()) values.rightCols(1) -= values.rightCols(1).mean();
  return model;
}

void Problem::store_model(VectorView model, const Solutions& solutions) const {
  const auto values = as_matrix(model);
  for (Index problem = 0; problem < std::ssize(solutions.intercepts); ++problem) {
    if (std::ranges::binary_search(classes, problem)) continue;
    solutions.weights.store_problem(problem, {}, 0.0);
    solutions.intercepts[problem] = kRemovedIntercept;
  }
  for (Index column = 0, end = solutions.weights.column_count(); column < end; ++column) {
    const auto [source, factor] = get_source(*this, column);
    for (Index label = 0; label < class_count(); ++label)
      solutions.weights.set_weight(column, classes[label], factor * values(label, source));
  }
  for (Index label = 0; label < class_count(); ++label)
    solutions.intercepts[classes[label]] = values(label, column_count());
}

LocalProblem::LocalProblem(const ProblemSet& problem_set, std::span<const double> problem_costs)
    : Problem({problem_set.loss(),
               problem_set.penalty(),
               problem_set.matrix().n_columns,
               summarize_rows(problem_set),
               {}},
              problem_costs),
      problems(problem_set) {
  const Targets& targets = problems.targets();
  std::vector<Index> labels(problems.data().n_rows(), -1);
  for (Index label = 0; label < class_count(); ++label) {
    for (const Index row : targets.get_positive_rows(classes[label])) labels[row] = label;
  }
  for (const Index row : problems.rows()) {
    if (labels[row] < 0) continue;
    const double cost = problems.row_costs()[row] * targets.positive_factors[classes[labels[row]]];
    if (cost > 0.0) rows.append(row, labels[row], cost);
  }
}

bool LocalProblem::allows_float32() const {
  const double trace = summary.data.weighted_squared_norm_sum;
  const double mean_squared_norm = trace / summary.data.total_cost;
  return summary.penalty.is_uniform() && trace > 1e-2 && trace < 2e10 && mean_squared_norm > 1e-6 &&
         mean_squared_norm < 1e10;
}

void LocalProblem::store_duals(const RowValues& probabilities, const Solutions& solutions) const {
  if (solutions.duals.empty()) return;
  std::ranges::fill(solutions.duals, 0.0);
  Eigen::ArrayXd dual;
  for (Index position = 0; position < rows.size(); ++position) {
    dual = probabilities.col(position);
    VectorLoss::convert_to_dual(dual, rows.labels[position]);
    for (Index label = 0; label < class_count(); ++label) {
      solutions.get_duals(classes[label])[rows.indices[position]] =
          rows.costs[position] * dual[label];
    }
  }
}

std::vector<double> sum_problem_costs(const ProblemSet& problems) {
  const Targets& targets = problems.targets();
  std::vector<double> costs(problems.size());
  for (Index problem = 0; problem < problems.size(); ++problem) {
    for (const Index row : targets.get_positive_rows(problem))
      costs[problem] += problems.row_costs()[row] * targets.positive_factors[problem];
  }
  return costs;
}

DataSummary summarize_rows(const ProblemSet& problems) {
  DataSummary summary = problems.get_shared_summary();
  summary.min_target = -1.0;  // As for a binary problem, scores are of the order of 1.
  summary.max_target = 1.0;
  summary.pass_work =
      summary.row_count * estimate_multioutput_row_work(problems.matrix(), problems.size());
  return summary;
}

}  // namespace swiftmargin::multiclass

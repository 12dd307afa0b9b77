#include "solvers/many_labels/group_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "matrix/block_products.hpp"
#include "matrix/products.hpp"
#include "problem/local_data_term.hpp"

namespace swiftmargin::many_labels {
namespace {

/// Relative to the intercept, this exceeds the rounding error of a bound on a score.
constexpr double kScoreTolerance = 1e-12;

std::vector<Index> list_indices(std::span<const WorkingRow> rows) {
  std::vector<Index> indices(rows.size());
  std::ranges::transform(rows, indices.begin(), &WorkingRow::row);
  return indices;
}

}  // namespace

GroupSolver::GroupSolver(const SolverInput& input, std::string method, bool is_primal)
    : problems_(input.problems),
      screener_(problems_),
      summaries_(input.summaries),
      solutions_(input.solutions),
      method_(std::move(method)),
      is_primal_(is_primal),
      initial_passes_(input.initial_passes),
      dense_weights_(problems_.matrix().n_columns),
      has_zero_storage_(input.start == StartKind::kCold) {
  const auto costs = problems_.row_costs();
  labels_.reserve(input.problem_indices.size());
  for (const Index problem : input.problem_indices) {
    const ProblemSummary& summary = summaries_[problem];
    Label& label =
        labels_.emplace_back(Label{{.problem = problem, .intercept = summary.constant.intercept},
                                   DualityGap(summary, input.criteria.tol)});
    label.objective = summary.constant.objective;
    const double factor = problems_.targets().get_positive_factor(problem);
    for (const Index row : problems_.targets().get_positive_rows(problem)) {
      if (costs[row] > 0.0) label.rows.push_back({row, 1.0, factor * costs[row], 0.0});
    }
    std::ranges::sort(label.rows, {}, &WorkingRow::row);
  }
}

Progress GroupSolver::advance(const Executor& executor) {
  std::vector<Index> pending;
  for (Index position = 0; position < std::ssize(labels_); ++position) {
    if (!labels_[position].is_finished) pending.push_back(position);
  }
  for (Index begin = 0; begin < std::ssize(pending); begin += kLanes) {
    const Index count = std::min<Index>(kLanes, std::ssize(pending) - begin);
    advance_labels(std::span(pending).subspan(begin, count), executor);
  }
  ++round_count_;
  return summarize_progress(std::ranges::all_of(labels_, &Label::is_finished));
}

Progress GroupSolver::evaluate(const Executor& executor) {
  for (Label& label : labels_) {
    if (label.is_finished) continue;
    executor.check_cancelled();
    std::vector<WorkingRow> rows = merge_rows(label.rows, problems_.rows());
    label.certificate = certify_rows(label, rows, executor);
    keep_duals(label, std::move(rows));
  }
  return summarize_progress(true);
}

void GroupSolver::store_solutions(const Executor& /*executor*/) const {
  for (const Label& label : labels_) {
    if (!has_zero_storage_) solutions_.weights.store_problem(label.problem, {}, 0.0);
    for (std::size_t index = 0; index < label.weights.columns.size(); ++index) {
      solutions_.weights.set_weight(label.weights.columns[index], label.problem,
                                    label.certificate.weight_scale * label.weights.values[index]);
    }
    solutions_.intercepts[label.problem] = label.certificate.intercept;
    const auto duals = solutions_.get_duals(label.problem);
    if (duals.empty()) continue;
    std::ranges::fill(duals, 0.0);
    for (const WorkingRow& row : label.rows) duals[row.row] = row.cost * row.dual;
  }
  has_zero_storage_ = false;
}

std::vector<WorkingRow> GroupSolver::merge_rows(std::span<const WorkingRow> rows,
                                                RowIndices candidates) const {
  std::vector<WorkingRow> merged;
  merged.reserve(rows.size() + candidates.size());
  auto next = rows.begin();
  for (const Index row : candidates) {
    for (; next != rows.end() && next->row < row; ++next) {
      if (next->is_retained()) merged.push_back(*next);
    }
    const bool is_member = next != rows.end() && next->row == row;
    merged.push_back(is_member ? *next++ : WorkingRow{row, -1.0, problems_.row_costs()[row], 0.0});
  }
  std::copy_if(next, rows.end(), std::back_inserter(merged), std::mem_fn(&WorkingRow::is_retained));
  return merged;
}

void GroupSolver::try_certify_label(Label& label, const ScreenResult& screened,
                                    const Executor& executor) {
  std::vector<WorkingRow> rows = merge_rows(label.rows, screened.rows);
  const Certificate certificate = certify_rows(label, rows, executor);
  // The other rows are negative and have no dual. If they have no loss under the certified model,
  // they add nothing to its objective or to its gap.
  double max_score = certificate.intercept;
  if (certificate.weight_scale > 0.0) {
    max_score += (certificate.weight_scale * screened.max_other_score) +
                 (kScoreTolerance * (1.0 + std::abs(certificate.intercept)));
  }
  const bool has_all_rows = rows.size() == problems_.rows().size();
  record_attempt(label, certificate, has_all_rows || max_score <= -1.0, std::move(rows));
}

void GroupSolver::try_certify_on_all_rows(std::span<Label* const> labels,
                                          const Executor& executor) {
  const Matrix& matrix = problems_.matrix();
  const RowIndices all_rows = problems_.rows();
  const Index count = std::ssize(labels);
  // `products` and `duals` together may take no more memory than X in float64.
  if (!matrix.is_dense() || count < kMinBlockVectorCount || matrix.n_columns < 2 * count) {
    for (Label* label : labels)
      try_certify_label(*label, {{all_rows.begin(), all_rows.end()}, 0.0}, executor);
    return;
  }
  Eigen::MatrixXd weights(matrix.n_columns, count);
  for (Index lane = 0; lane < count; ++lane) {
    weights.col(lane) =
        Eigen::VectorXf::Map(labels[lane]->weights.values.data(), matrix.n_columns).cast<double>();
  }
  Eigen::MatrixXd products(all_rows.size(), count);
  multiply_blocks(matrix, all_rows, weights, products, executor);
  // Each candidate is created twice, since storing them all would take six times the memory.
  Eigen::MatrixXd duals(all_rows.size(), count);
  for (Index lane = 0; lane < count; ++lane) {
    std::vector<WorkingRow> rows = merge_rows(labels[lane]->rows, all_rows);
    duals.col(lane) =
        create_candidate(*labels[lane], rows, &products(0, lane), executor).scaled_duals;
  }
  const Eigen::MatrixXd dual_products =
      multiply_transposed_blocks(matrix, all_rows, duals, executor);
  for (Index lane = 0; lane < count; ++lane) {
    Label& label = *labels[lane];
    std::vector<WorkingRow> rows = merge_rows(label.rows, all_rows);
    const Certificate certificate =
        certify_candidate(label, create_candidate(label, rows, &products(0, lane), executor),
                          &dual_products(0, lane), executor);
    record_attempt(label, certificate, true, std::move(rows));
  }
}

void GroupSolver::record_attempt(Label& label, const Certificate& certificate, bool covers_all_rows,
                                 std::vector<WorkingRow> rows) const {
  if (!label.gap.is_sufficient(certificate) || !covers_all_rows) {
    label.target_factor *= 0.5;
    return;
  }
  label.certificate = certificate;
  label.is_finished = true;
  keep_duals(label, std::move(rows));
}

void GroupSolver::keep_duals(Label& label, std::vector<WorkingRow> rows) const {
  if (!is_primal_ || solutions_.duals.empty()) return;
  std::erase_if(rows, [](const WorkingRow& row) { return !row.is_retained(); });
  label.rows = std::move(rows);
}

void GroupSolver::defer_to_fallback(Label& label) {
  const ConstantModel& constant = summaries_[label.problem].constant;
  label.rows = {};
  if (!is_primal_) {
    label.weights = {};
    label.objective = constant.objective;
    label.intercept = constant.intercept;
  }
  label.certificate = {
      .objective = label.objective, .relative_gap = 1.0, .intercept = label.intercept};
  label.is_finished = needs_fallback_ = true;
}

GroupSolver::Candidate GroupSolver::create_candidate(const Label& label, std::span<WorkingRow> rows,
                                                     const double* products,
                                                     const Executor& executor) const {
  RowState state(problems_.loss(), list_indices(rows));
  for (Index position = 0; position < state.size(); ++position) {
    const WorkingRow& row = rows[position];
    state.targets[position] = row.target;
    state.costs[position] = row.cost;
    state.norms[position] = std::sqrt(problems_.squared_norms()[row.row]);
    state.duals[position] = row.cost * row.dual;
    state.scores[position] = products[position] + label.intercept;
  }
  if (is_primal_) {
    state.update_duals(executor);
    for (Index position = 0; position < state.size(); ++position) {
      if (rows[position].cost > 0.0)
        rows[position].dual = state.duals[position] / rows[position].cost;
    }
  }
  const PrimalDualPair pair{.weight_norm = label.weights.compute_norm(),
                            .intercept = label.intercept,
                            .duals = state.sum_duals()};
  state.score_error = bound_score_error(problems_, pair.weight_norm, pair.intercept);
  const DualScaling scaling = compute_dual_scaling(pair.duals, problems_.penalty().intercept);
  const auto duals = state.duals.head(state.size());
  Eigen::ArrayXd scaled_duals =
      (scaling.positive * duals.max(0.0)) + (scaling.negative * duals.min(0.0));
  return {std::move(state), pair, std::move(scaled_duals)};
}

Certificate GroupSolver::certify_candidate(const Label& label, Candidate candidate,
                                           const double* dual_product,
                                           const Executor& executor) const {
  // These include the columns of every row with a dual, so they cover X' theta too.
  const auto& [columns, weights] = label.weights;
  double squared_distance = 0.0;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    const double difference = weights[index] - dual_product[columns[index]];
    squared_distance += difference * difference;
  }
  candidate.pair.distance = std::sqrt(squared_distance);
  LocalDataTerm term(problems_, std::move(candidate.state), summaries_[label.problem].data);
  return label.gap.certify(term, candidate.pair, executor);
}

Certificate GroupSolver::certify_rows(const Label& label, std::span<WorkingRow> rows,
                                      const Executor& executor) {
  const std::vector<Index> indices = list_indices(rows);
  const auto& [columns, weights] = label.weights;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    dense_weights_[columns[index]] = weights[index];
  }
  std::vector<double> products(rows.size());
  multiply(problems_.matrix(), indices, dense_weights_.data(), products.data(), executor);
  for (const Index column : columns) dense_weights_[column] = 0.0;

  Candidate candidate = create_candidate(label, rows, products.data(), executor);
  add_transposed(problems_.matrix(), indices, candidate.scaled_duals.data(), dense_weights_.span(),
                 executor.make_serial());
  const Certificate certificate =
      certify_candidate(label, std::move(candidate), dense_weights_.data(), executor);
  for (const Index column : columns) dense_weights_[column] = 0.0;
  return certificate;
}

Progress GroupSolver::summarize_progress(bool is_exact) const {
  Progress progress{.method = method_, .error = 0.0, .is_exact = is_exact};
  for (const Label& label : labels_) {
    const Certificate& certificate = label.certificate;
    const bool is_certified = is_exact || label.is_finished;
    const double estimate = std::min(label.estimated_gap / label.objective, 1.0);
    progress.passes = std::max(progress.passes, initial_passes_ + label.passes);
    progress.objective += is_certified ? certificate.objective : label.objective;
    progress.error = std::max(progress.error, is_certified ? certificate.relative_gap : estimate);
    progress.meets_target &= is_certified && certificate.meets_target;
  }
  if (needs_fallback_ && std::ranges::all_of(labels_, &Label::is_finished)) {
    progress.stop = StopReason::kStalled;
  }
  return progress;
}

}  // namespace swiftmargin::many_labels

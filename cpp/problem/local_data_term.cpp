#include "problem/local_data_term.hpp"

#include <array>
#include <numeric>
#include <utility>

#include "base/pack.hpp"
#include "base/random.hpp"
#include "matrix/products.hpp"
#include "matrix/row_kernels.hpp"

namespace swiftmargin {
namespace {

void add_error(RowState::ScoreError& total, double factor, const RowState::ScoreError& error) {
  total.per_norm += factor * error.per_norm;
  total.constant += factor * error.constant;
}

RowState::ScoreError bound_model_score_error(const ProblemSet& problems, const Vector& model) {
  return bound_score_error(problems, problems.penalty().compute_norm(as_span(model)),
                           model[model.size() - 1]);
}

}  // namespace

RowState create_row_state(const ProblemSet& problems, Index problem) {
  RowState state(problems.loss(), {problems.rows().begin(), problems.rows().end()});
  problems.copy_targets(problem, {state.targets.data(), state.rows.size()});
  const std::array factors{1.0, problems.targets().get_positive_factor(problem)};
  const auto costs = problems.row_costs();
  const auto squared_norms = problems.squared_norms();
  for (Index position = 0; position < state.size(); ++position) {
    // Use a lookup table, since a branch on the target's sign is unpredictable.
    state.costs[position] =
        costs[state.rows[position]] * factors[static_cast<int>(state.targets[position] > 0.0)];
    state.norms[position] = squared_norms[state.rows[position]];
  }
  state.norms = state.norms.sqrt();
  return state;
}

RowState::ScoreError bound_score_error(const ProblemSet& problems, double weight_norm,
                                       double intercept) {
  // By Cauchy-Schwarz, the magnitudes of a score's terms add up to at most ||x|| ||w|| + |b|.
  return {.per_norm = bound_sum_error(static_cast<double>(problems.max_row_size())) * weight_norm,
          .constant = bound_sum_error(1.0) * std::abs(intercept)};
}

LocalDataTerm::LocalDataTerm(const ProblemSet& problems, RowState state, const DataSummary& summary)
    : problems_(problems),
      state_(std::move(state)),
      summary_(summary),
      gram_cache_(std::make_shared<GramCache>(problems.data(), problems.penalty())) {}

Eigen::ArrayXd LocalDataTerm::multiply_rows(const Vector& vector, const Executor& executor) const {
  const Index column_count = problems_.matrix().n_columns;
  Eigen::ArrayXd products = Eigen::ArrayXd::Zero(state_.scores.size());
  if (!vector.head(column_count).isZero(0.0)) {
    multiply(problems_.matrix(), state_.rows, vector.data(), products.data(), executor);
  }
  products += vector[column_count];
  return products;
}

void LocalDataTerm::set_model(const Vector& model, Precision precision, const Executor& executor) {
  state_.model_error = bound_model_score_error(problems_, model);
  if (precision == Precision::kFloat64) {
    state_.scores = multiply_rows(model, executor);
    state_.score_tails.resize(0);
    state_.score_error = state_.model_error;
    return;
  }
  const auto products =
      multiply_compensated(problems_.matrix(), state_.rows, as_span(model), executor);
  state_.score_tails.setZero(state_.scores.size());
  std::ranges::copy(products.heads, state_.scores.data());
  std::ranges::copy(products.tails, state_.score_tails.data());
  const double magnitude = state_.rows.empty() ? 0.0 : std::ranges::max(products.magnitudes);
  state_.score_error = {.constant =
                            bound_compensated_error(static_cast<double>(problems_.max_row_size())) *
                            magnitude};
}

void LocalDataTerm::set_direction(const Vector& direction, const Executor& executor) {
  state_.score_changes = multiply_rows(direction, executor);
  state_.direction_error = bound_model_score_error(problems_, direction);
}

std::vector<LineDerivatives> LocalDataTerm::differentiate_along_direction(
    std::span<const double> step_sizes, const Executor& executor) {
  std::vector<LineDerivatives> results(step_sizes.size());
  std::ranges::transform(step_sizes, results.begin(), [&](double step_size) {
    return state_.differentiate_along(state_.score_changes, step_size, executor);
  });
  return results;
}

void LocalDataTerm::apply_step(double step_size, const Executor& /*executor*/) {
  state_.scores += step_size * state_.score_changes;
  state_.score_tails.resize(0);
  // The step adds its own error, and that of rounding the new model and the new scores.
  add_error(state_.model_error, std::abs(step_size), state_.direction_error);
  add_error(state_.score_error, std::abs(step_size), state_.direction_error);
  add_error(state_.score_error, 1.0, state_.model_error);
}

std::vector<LineDerivatives> LocalDataTerm::differentiate_intercept(std::span<const double> shifts,
                                                                    const Executor& executor) {
  std::vector<LineDerivatives> results(shifts.size());
  std::ranges::transform(shifts, results.begin(), [&](double shift) {
    return state_.differentiate_intercept(shift, executor);
  });
  return results;
}

void LocalDataTerm::set_envelope(const Envelope& envelope, const Executor& /*executor*/) {
  state_.set_envelope(envelope);
}

DualProduct LocalDataTerm::update_duals(const Executor& executor) {
  hessian_rows_.reset();
  DualProduct product;
  product.envelope = state_.update_duals(executor);
  product.duals = state_.sum_duals();
  product.curvatures = state_.sum_curvatures();
  product.rows_read = static_cast<double>((state_.duals != 0.0).count());
  product.signed_parts.setZero(2 * problems_.matrix().n_columns);
  add_transposed(problems_.matrix(), state_.rows, state_.duals.data(),
                 as_span(product.signed_parts), executor);
  return product;
}

void LocalDataTerm::correct_duals(const Vector& direction, const Executor& executor) {
  hessian_rows_.reset();
  state_.correct_duals(multiply_rows(direction, executor));
}

CompensatedVector LocalDataTerm::multiply_duals_compensated(const Executor& executor) {
  if (state_.dual_tails.size() == 0) state_.dual_tails.setZero(state_.duals.size());
  return multiply_transposed_compensated(problems_.matrix(), state_.rows, state_.duals.data(),
                                         state_.dual_tails.data(), executor);
}

GapSums LocalDataTerm::sum_gap_terms(const GapQuery& query, const Executor& executor) {
  return state_.sum_gap_terms(query, executor);
}

GramResult LocalDataTerm::compute_gram(const GramRequest& request, const Executor& executor) {
  return gram_cache_->update(state_, request, executor);
}

const HessianRows& LocalDataTerm::get_hessian_rows() {
  if (hessian_rows_) return *hessian_rows_;
  HessianRows& hessian_rows = hessian_rows_.emplace();
  for (Index position = 0; position < state_.size(); ++position) {
    if (state_.curvatures[position] == 0.0) continue;
    hessian_rows.rows.push_back(state_.rows[position]);
    hessian_rows.curvatures.push_back(state_.curvatures[position]);
  }
  return hessian_rows;
}

void LocalDataTerm::add_hessian_product(const Vector& vector, Vector& total,
                                        const Executor& executor) {
  const auto& [rows, curvatures] = get_hessian_rows();
  add_gram_product(problems_.matrix(), rows, curvatures.data(), vector.data(),
                   vector[vector.size() - 1], as_span(total), executor);
}

ColumnCurvatures LocalDataTerm::sum_column_curvatures(const Executor& executor) {
  const auto& [rows, curvatures] = get_hessian_rows();
  const Matrix& matrix = problems_.matrix();
  ColumnCurvatures columns{Vector::Zero(matrix.n_columns), Vector::Zero(matrix.n_columns)};
  add_transposed(matrix, rows, curvatures.data(), as_span(columns.sums), executor);
  add_squares(matrix, rows, curvatures.data(), as_span(columns.squares), executor);
  return columns;
}

Buffer<float> LocalDataTerm::sample_hessian_rows(Index count, const Executor& executor) {
  const HessianRows& hessian_rows = get_hessian_rows();
  const Penalty& penalty = problems_.penalty();
  const Index width = problems_.matrix().n_columns + 1;
  std::vector<Index> positions(hessian_rows.rows.size());
  std::iota(positions.begin(), positions.end(), Index{0});
  Random(positions.size()).shuffle(positions);
  Buffer<float> sample(count * width);
  const Index sample_size = std::min(count, std::ssize(positions));
  executor.for_each_chunk(sample_size, static_cast<double>(width), [&](Index begin, Index end) {
    problems_.matrix().visit([&](const auto& view) {
      for (Index index = begin; index < end; ++index) {
        const auto row = view.row(hessian_rows.rows[positions[index]]);
        const double sqrt_curvature = std::sqrt(hessian_rows.curvatures[positions[index]]);
        float* const sample_row = &sample[index * width];
        copy_scaled(row, sqrt_curvature, sample_row);
        for (Index entry = 0; entry < row.size && !penalty.is_uniform(); ++entry) {
          sample_row[row.column(entry)] =
              static_cast<float>(sqrt_curvature * row.values[entry] /
                                 std::sqrt(penalty.column_weights[row.column(entry)]));
        }
        sample_row[width - 1] =
            penalty.intercept.is_fitted ? static_cast<float>(sqrt_curvature) : 0.0F;
      }
    });
  });
  return sample;
}

std::unique_ptr<DataTerm> LocalDataTerm::create_subset(RowState subset) const {
  DataSummary summary = summarize_size(problems_.matrix(), subset.size());
  summary.total_cost = subset.costs.sum();
  auto term = std::make_unique<LocalDataTerm>(problems_, std::move(subset), summary);
  term->gram_cache_ = gram_cache_;
  return term;
}

std::unique_ptr<DataTerm> LocalDataTerm::sample_rows(Index count, double cost_fraction) const {
  RowState sample = state_.sample_rows(count);
  sample.costs *= cost_fraction;
  return create_subset(std::move(sample));
}

std::unique_ptr<DataTerm> LocalDataTerm::select_working_set(Index extra_count) const {
  const std::vector<Index> positions = state_.find_working_set(extra_count);
  return positions.empty() ? nullptr : create_subset(state_.select_rows(positions));
}

}  // namespace swiftmargin

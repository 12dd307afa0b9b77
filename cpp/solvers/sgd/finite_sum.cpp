#include "solvers/sgd/finite_sum.hpp"

#include <utility>

#include "matrix/products.hpp"
#include "solvers/sgd/batch_oracle.hpp"
#include "solvers/sgd/median.hpp"
#include "solvers/sgd/row_oracle.hpp"

namespace swiftmargin::sgd {
namespace {

/// A row whose norm exceeds 100 times the median is an outlier.
constexpr double kOutlierSquaredNormRatio = 1e4;

}  // namespace

FiniteSum::FiniteSum(const Dataset& data, const Loss& loss, std::vector<Index> rows,
                     AlignedVector<RowTerm> terms, SharedPreconditioner preconditioner)
    : data_(data),
      loss_(loss),
      rows_(std::move(rows)),
      terms_(std::move(terms)),
      preconditioner_(std::move(preconditioner)) {}

FiniteSum FiniteSum::create(const Dataset& data, const Loss& loss, std::span<const double> targets,
                            std::span<const double> sample_weights, bool fit_intercept,
                            const Executor& executor) {
  WeightedRows rows = expand_sample_weights(sample_weights);
  auto identity = create_identity_preconditioner(fit_intercept);
  auto terms = compute_row_terms(data, rows.weights, *identity, executor.make_serial());
  for (Index row = 0; row < data.n_rows(); ++row) terms[row].target = targets[row];
  return {data, loss, std::move(rows.indices), std::move(terms), std::move(identity)};
}

FiniteSum FiniteSum::create_preconditioned(Index batch_size, const Executor& executor) const {
  auto preconditioner =
      estimate_preconditioner(get_matrix(), rows_, has_intercept(), batch_size, executor);
  std::vector<double> weights(terms_.size());
  std::ranges::transform(terms_, weights.begin(), &RowTerm::weight);
  auto terms = compute_row_terms(data_, weights, *preconditioner, executor);
  for (Index row = 0; row < data_.n_rows(); ++row) terms[row].target = terms_[row].target;
  return {data_, loss_, rows_, std::move(terms), std::move(preconditioner)};
}

Evaluation FiniteSum::evaluate(std::span<const double> coef, RowIndices rows,
                               AlignedVector<double>* gradient, const Executor& executor) const {
  const Matrix& matrix = get_matrix();
  // Holds x_i . w at first, and then the factor of x_i in the gradient.
  AlignedVector<double> factors(rows.size(), 0.0);
  if (std::ranges::any_of(coef, [](double value) { return value != 0.0; })) {
    multiply(matrix, rows, coef.data(), factors.data(), executor);
  }
  const RowLoss loss(loss_);
  const double intercept = has_intercept() ? coef.back() : 0.0;
  const double normalizer = 1.0 / static_cast<double>(rows.size());
  const auto sum_chunk = [&](Index begin, Index end) {
    Pack<4> sums = Pack<4>::Zero();
    for (Index k = begin; k < end; ++k) {
      const RowTerm& term = terms_[rows[k]];
      const double score = factors[k] + intercept;
      const double derivative = loss.compute_derivative(term, score);
      factors[k] = normalizer * derivative;
      sums += Pack<4>(loss.compute_value(term, score), compute_zero_one_loss(term, score),
                      derivative * derivative * term.squared_norm, factors[k]);
    }
    return sums;
  };
  const Pack<4> sums = executor.sum_chunks(std::ssize(rows), 2.0, sum_chunk);
  if (gradient != nullptr) {
    gradient->assign(get_parameter_count(), 0.0);
    // On wide data, allocating an accumulator per thread costs more than the threads save.
    const bool is_wide = static_cast<double>(rows.size()) * matrix.get_entries_per_row() <
                         20.0 * static_cast<double>(matrix.n_columns);
    add_transposed(matrix, rows, factors.data(), std::span(*gradient).first(matrix.n_columns),
                   is_wide ? executor.make_serial() : executor);
    if (has_intercept()) gradient->back() = sums[3];
  }
  return {.loss = normalizer * sums[0],
          .error_rate = normalizer * sums[1],
          .second_moment = normalizer * sums[2]};
}

bool FiniteSum::is_large_batch(Index batch_size) const {
  const double entry_count = static_cast<double>(batch_size) * get_matrix().get_entries_per_row();
  return batch_size > 1 && entry_count >= 1e4 + (4.0 * static_cast<double>(data_.n_columns()));
}

bool FiniteSum::has_sparse_steps(Index batch_size) const {
  return !get_matrix().is_dense() && !is_large_batch(batch_size);
}

std::optional<StopReason> FiniteSum::take_steps(RowIndices order, Index batch_size,
                                                Stepper& stepper, const Executor& executor) const {
  if (is_large_batch(batch_size))
    return Objective::take_steps(order, batch_size, stepper, executor);
  if (batch_size > 1) return stepper.take_steps(BatchOracle(*this, order, batch_size, executor));
  return get_matrix().visit([&](const auto& view) {
    return stepper.take_steps(RowOracle(*this, view, order, executor));
  });
}

void FiniteSum::convert_to_coef(AlignedVector<double>& iterate) const {
  const AlignedVector<double>& means = preconditioner_->scaled_means;
  add_scaled(DenseRow<double>{means.data(), std::ssize(means)}, -iterate.back(), iterate.data());
  iterate.resize(get_parameter_count());
}

void FiniteSum::precondition(AlignedVector<double>& gradient) const {
  preconditioner_->multiply_factor_transposed(gradient);
  preconditioner_->multiply_factor(gradient);
}

double FiniteSum::compute_preconditioned_norm(AlignedVector<double>& gradient) const {
  preconditioner_->multiply_factor_transposed(gradient);
  return compute_norm(gradient);
}

/// A row can dominate the gradient in the Euclidean or the preconditioned norm, so both are tested.
std::optional<std::vector<Index>> FiniteSum::select_inlier_rows() const {
  const std::vector<double> preconditioned = compute_weighted_squared_norms();
  std::vector<double> euclidean(rows_.size());
  std::ranges::transform(rows_, euclidean.begin(), [&](Index row) {
    return terms_[row].weight * (data_.squared_norms()[row] + (has_intercept() ? 1.0 : 0.0));
  });
  const auto compute_limit = [](const std::vector<double>& squared_norms) {
    const auto [min, max] = std::ranges::minmax(squared_norms);
    if (max <= kOutlierSquaredNormRatio * min) return max;  // The usual case needs no median.
    return kOutlierSquaredNormRatio * compute_positive_median(squared_norms);
  };
  const double preconditioned_limit = compute_limit(preconditioned);
  const double euclidean_limit = compute_limit(euclidean);
  std::vector<Index> inliers;
  for (Index k = 0; k < std::ssize(rows_); ++k) {
    if (preconditioned[k] <= preconditioned_limit && euclidean[k] <= euclidean_limit) {
      inliers.push_back(rows_[k]);
    }
  }
  if (inliers.empty() || inliers.size() == rows_.size()) return std::nullopt;
  return inliers;
}

double FiniteSum::get_loss_smoothness() const { return RowLoss(loss_).get_smoothness(); }

std::vector<double> FiniteSum::compute_weighted_squared_norms() const {
  std::vector<double> squared_norms(rows_.size());
  std::ranges::transform(rows_, squared_norms.begin(),
                         [&](Index row) { return terms_[row].weight * terms_[row].squared_norm; });
  return squared_norms;
}

AlignedVector<double> FiniteSum::multiply_gram(std::span<const double> vector,
                                               const Executor& executor) const {
  AlignedVector<double> factors(rows_.size());
  std::ranges::transform(rows_, factors.begin(), [&](Index row) {
    return terms_[row].weight / static_cast<double>(rows_.size());
  });
  AlignedVector<double> coef(vector.begin(), vector.end());
  preconditioner_->multiply_factor(coef);
  AlignedVector<double> product(data_.n_columns() + 1, 0.0);
  add_gram_product(get_matrix(), rows_, factors.data(), coef.data(),
                   has_intercept() ? coef.back() : 0.0, product, executor);
  product.resize(get_parameter_count());
  preconditioner_->multiply_factor_transposed(product);
  return product;
}

}  // namespace swiftmargin::sgd

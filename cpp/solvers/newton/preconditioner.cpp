#include "solvers/newton/preconditioner.hpp"

#include <limits>
#include <numeric>

#include "base/pack.hpp"
#include "matrix/gram.hpp"
#include "matrix/products.hpp"

namespace swiftmargin::newton {
namespace {

/// The fraction of the data term's diagonal that is used. With fewer rows than columns, all of it
/// would destroy the cluster of eigenvalues that the penalty gives (Hsia, Chiang and Lin, 2018).
double choose_diagonal_fraction(const Hessian& hessian) {
  const double aspect_ratio =
      hessian.curvatures.hessian_row_count / static_cast<double>(hessian.problem.column_count);
  return std::clamp(aspect_ratio * aspect_ratio, 0.03, 1.0);
}

constexpr Index kMaxSampledRows = 1024;
constexpr Index kMaxSampledEntries = 16'000'000;

/// Woodbury's identity amplifies the relative error of S S' by its largest eigenvalue.
bool uses_float32(const Hessian& hessian) { return hessian.curvatures.trace < 1e7; }

Index get_sample_size(const Hessian& hessian) {
  return std::min({static_cast<Index>(hessian.curvatures.hessian_row_count), kMaxSampledRows,
                   kMaxSampledEntries / (hessian.problem.column_count + 1)});
}

}  // namespace

DiagonalPreconditioner::DiagonalPreconditioner(const Hessian& hessian, const Executor& executor) {
  const Penalty& penalty = hessian.problem.penalty;
  const DataSummary& data = hessian.term.get_summary();
  const double total_curvature = hessian.curvatures.total;
  auto [sums, squares] = hessian.term.sum_column_curvatures(executor);
  hessian.counter.add_visits(2.0 * hessian.curvatures.hessian_row_count, data, data.pass_work);
  Vector mean = std::move(sums);
  if (total_curvature > 0.0) mean /= total_curvature;
  Vector inverse_diagonal = std::move(squares);
  const double diagonal_fraction = choose_diagonal_fraction(hessian);
  for (Index column = 0; column < mean.size(); ++column) {
    const double square = inverse_diagonal[column];
    const double variance = std::max(square - (total_curvature * mean[column] * mean[column]),
                                     square / kMaxCancellation);
    inverse_diagonal[column] =
        1.0 / (penalty.get_column_weight(column) + (diagonal_fraction * variance));
  }
  Intercept intercept = penalty.intercept;
  intercept.penalty += hessian.get_intercept_damping();
  if (hessian.dominant != nullptr && total_curvature > 0.0) {
    dominant_ = hessian.dominant;
    for (const Index column : dominant_->columns) inverse_diagonal[column] = 0.0;
    if (intercept.is_fitted)
      inverse_intercept_curvature_ = 1.0 / (total_curvature + intercept.penalty);
  }
  inverse_ = {std::move(inverse_diagonal), std::move(mean), total_curvature, intercept};
}

void DiagonalPreconditioner::apply(const Vector& vector, Vector& result, WorkCounter& /*counter*/,
                                   const Executor& /*executor*/) const {
  inverse_.apply(vector, result);
  if (dominant_ == nullptr) return;
  result += dominant_->solve(vector);
  result[result.size() - 1] -= inverse_intercept_curvature_ * vector[vector.size() - 1];
}

double SubsampledPreconditioner::estimate_work(const Hessian& hessian) {
  const auto width = static_cast<double>(hessian.problem.column_count);
  const Index sample_size = get_sample_size(hessian);
  const auto size = static_cast<double>(sample_size);
  // A row sample of sparse data has no entries in most columns, so the diagonal is better.
  const bool is_representative = size == hessian.curvatures.hessian_row_count ||
                                 has_dense_rows(hessian.term.get_summary(), width);
  // Applying it may cost no more than a few products with H.
  if (!hessian.term.can_sample_hessian() || !is_representative || size < 2 ||
      hessian.curvatures.trace > 100 * kMaxCancellation ||
      0.2 * size * width > 4.0 * hessian.estimate_pass_work()) {
    return std::numeric_limits<double>::infinity();
  }
  return (size * width * (1.0 + ((uses_float32(hessian) ? 0.007 : 0.014) * size))) +
         estimate_factorization_work(sample_size);
}

SubsampledPreconditioner::SubsampledPreconditioner(const Hessian& hessian, const Executor& executor)
    : width_(hessian.problem.column_count + 1),
      rows_(get_sample_size(hessian)),
      sample_(hessian.term.sample_hessian_rows(std::ssize(rows_), executor)) {
  const Index size = std::ssize(rows_);
  std::iota(rows_.begin(), rows_.end(), Index{0});
  if (const auto weights = hessian.problem.penalty.column_weights; !weights.empty()) {
    column_scales_.setOnes(width_);
    column_scales_.head(width_ - 1) = Eigen::ArrayXd::Map(weights.data(), width_ - 1).rsqrt();
  }
  // The unbiased scale, without the 0.3, would overestimate curvature along the sampled rows.
  const double multiplicity =
      std::max(1.0, 0.3 * hessian.curvatures.hessian_row_count / static_cast<double>(size));
  Eigen::MatrixXd gram = Eigen::MatrixXd::Identity(size, size) / multiplicity;
  add_to_row_gram(get_sample_matrix(), rows_, std::vector<double>(size, 1.0).data(), {},
                  uses_float32(hessian), gram, executor);
  factor_.factorize(std::move(gram), executor);
  hessian.counter.add_work(estimate_work(hessian));
}

Matrix SubsampledPreconditioner::get_sample_matrix() const {
  return {DenseRows<float>{sample_.data(), width_}, std::ssize(rows_), width_, sample_.size()};
}

void SubsampledPreconditioner::apply(const Vector& vector, Vector& result, WorkCounter& counter,
                                     const Executor& executor) const {
  const Matrix sample = get_sample_matrix();
  result = vector;
  if (column_scales_.size() > 0) result.array() *= column_scales_.array();
  Vector products(factor_.size());
  multiply(sample, rows_, result.data(), products.data(), executor);
  products = -factor_.solve(products);
  add_transposed(sample, rows_, products.data(), as_span(result), executor);
  if (column_scales_.size() > 0) result.array() *= column_scales_.array();
  counter.add_work(0.3 * static_cast<double>(sample_.size()));
}

}  // namespace swiftmargin::newton

#include "solvers/newton/multiclass_preconditioner.hpp"

#include "matrix/gram.hpp"
#include "matrix/statistics.hpp"
#include "solvers/centered_diagonal.hpp"
#include "solvers/newton/hessian.hpp"

namespace swiftmargin::newton {
namespace {

using multiclass::Problem;

/// The fraction of the data term's diagonal that is used; see DiagonalPreconditioner.
constexpr double kDiagonalFraction = 0.01;

/// A column is centered if its squared mean exceeds its variance by this factor, unless the trace
/// is so small that float64 rounding stays below the penalty's curvature.
constexpr double kMaxOffsetRatio = 1e4;
constexpr double kMaxUncenteredTrace = 1e10;

/// The blocks of all classes take at most 160 MB.
constexpr double kMaxStoredEntries = 2e7;

/// The samples cost this many passes, or at least kMinSampleWork.
constexpr double kSamplePasses = 6.0;
constexpr double kMinSampleWork = 2e7;

/// The fewest sampled rows for each weight of the model.
constexpr double kMinRowsPerWeight = 5.0;

struct GramPlan {
  bool is_coupled;     ///< Whether to factorize the whole Hessian.
  double sample_size;  ///< For each block.
  double work;
};

GramPlan plan_blocks(const Problem& problem) {
  const Index width = problem.column_count() + 1;
  const auto count = static_cast<double>(problem.class_count());
  const double row_count = problem.summary.data.row_count;
  const auto model_size = count * static_cast<double>(width);
  const double budget = std::max(kSamplePasses * problem.estimate_pass_work(), kMinSampleWork);
  const double coupled_work = estimate_factorization_work(problem.class_count() * width) +
                              (5.0 * count * count * row_count);
  const bool is_coupled = model_size <= kMaxStoredColumns && coupled_work <= 4.0 * budget;
  const double block_count = is_coupled ? 0.5 * count * (count - 1.0) : count;
  const double row_work = problem.summary.data.gram_work / row_count;
  const double sample_size = std::min(
      std::max(budget / row_work, kMinRowsPerWeight * model_size) / block_count, row_count);
  return {is_coupled, sample_size,
          (block_count * ((sample_size * row_work) +
                          (problem.transfer_work * static_cast<double>(width * width)))) +
              (is_coupled ? coupled_work : count * estimate_factorization_work(width))};
}

/// Adds the penalty to the Gram matrix of one or more classes, and factorizes the sum.
Cholesky factorize(const Problem& problem, Eigen::MatrixXd matrix, const Executor& executor) {
  const Index width = problem.column_count() + 1;
  for (Index last = width - 1; last < matrix.rows() && !problem.intercept().is_fitted;
       last += width) {
    matrix.row(last).setZero();
    matrix.col(last).setZero();
    matrix(last, last) = 1.0;
  }
  const Eigen::ArrayXd diagonal = matrix.diagonal();
  const Eigen::ArrayXd penalties =
      problem.penalties.replicate(matrix.rows() / width, 1).max(1e-200);
  Cholesky factor;
  // Rounding can make the matrix indefinite.
  for (int exponent = -14; exponent < 6; exponent += 2) {
    const double jitter = std::pow(10.0, exponent);
    executor.check_cancelled();
    matrix.diagonal() = penalties + ((1.0 + jitter) * diagonal);
    if (factor.factorize(matrix)) break;
  }
  return factor;
}

}  // namespace

ClassDiagonalPreconditioner::ClassDiagonalPreconditioner(const multiclass::DataTerm& term,
                                                         const Executor& executor) {
  const Problem& problem = term.problem();
  const Index last = problem.column_count();
  const Vector sums = term.sum_column_curvatures(false, executor);
  const Vector squares = term.sum_column_curvatures(true, executor);
  total_curvatures_ = problem.as_matrix(sums).col(last);
  means_ = problem.as_matrix(sums).leftCols(last).colwise() / total_curvatures_;
  inverse_diagonal_.resize(means_.rows(), last);
  Eigen::ArrayXd squared_norms = Eigen::ArrayXd::Zero(means_.rows());
  for (Index column = 0; column < last; ++column) {
    const auto square = problem.as_matrix(squares).col(column);
    const auto variance =
        (square - (total_curvatures_ * means_.col(column).square())).max(square / kMaxCancellation);
    inverse_diagonal_.col(column) =
        (problem.penalties[column] + (kDiagonalFraction * variance)).inverse();
    squared_norms += means_.col(column).square() * inverse_diagonal_.col(column);
  }
  Eigen::ArrayXd mean_weights = total_curvatures_;
  inverse_intercept_curvatures_.setZero(means_.rows());
  if (problem.intercept().is_fitted) {
    inverse_intercept_curvatures_ = (total_curvatures_ + problem.intercept().penalty).inverse();
    mean_weights *= problem.intercept().penalty * inverse_intercept_curvatures_;
  }
  mean_weights = mean_weights.min(kMaxCancellation / squared_norms);
  rank_one_coefficients_ = mean_weights / (1.0 + (mean_weights * squared_norms));
}

void ClassDiagonalPreconditioner::apply(Eigen::Ref<Eigen::ArrayXXd> values) const {
  const Index last = means_.cols();
  Eigen::ArrayXd factors = total_curvatures_ * inverse_intercept_curvatures_ * values.col(last);
  Eigen::ArrayXd products = Eigen::ArrayXd::Zero(values.rows());
  for (Index column = 0; column < last; ++column) {
    values.col(column) =
        inverse_diagonal_.col(column) * (values.col(column) - (factors * means_.col(column)));
    products += means_.col(column) * values.col(column);
  }
  factors = rank_one_coefficients_ * products;
  products.setZero();
  for (Index column = 0; column < last; ++column) {
    values.col(column) -= factors * inverse_diagonal_.col(column) * means_.col(column);
    products += means_.col(column) * values.col(column);
  }
  values.col(last) =
      inverse_intercept_curvatures_ * (values.col(last) - (total_curvatures_ * products));
}

double ClassGramPreconditioner::estimate_work(const Problem& problem) {
  const double entry_count = static_cast<double>(problem.class_count()) *
                             std::pow(static_cast<double>(problem.column_count() + 1), 2);
  return entry_count > kMaxStoredEntries || problem.column_count() > kMaxStoredColumns
             ? std::numeric_limits<double>::infinity()
             : plan_blocks(problem).work;
}

Vector ClassGramPreconditioner::choose_shift(const multiclass::LocalProblem& problem,
                                             const Executor& executor) {
  if (!problem.intercept().is_free() || std::isinf(estimate_work(problem)) ||
      problem.summary.data.weighted_squared_norm_sum < kMaxUncenteredTrace)
    return {};
  const ColumnMoments moments = compute_column_moments(problem.matrix(), problem.rows.indices,
                                                       problem.problems.row_costs(), executor);
  const auto means = Eigen::ArrayXd::Map(moments.means.data(), problem.column_count());
  const auto deviations = Eigen::ArrayXd::Map(moments.squared_deviations.data(), means.size());
  const Vector shift =
      (moments.total_weight * means.square() > kMaxOffsetRatio * deviations).select(means, 0.0);
  return shift.isZero(0.0) ? Vector() : shift;
}

ClassGramPreconditioner::ClassGramPreconditioner(const multiclass::DataTerm& term,
                                                 const Vector& shift, const Executor& executor)
    : shift_(shift) {
  const Problem& problem = term.problem();
  const GramPlan plan = plan_blocks(problem);
  std::vector<Eigen::MatrixXd> blocks = term.estimate_hessian_blocks(
      {plan.is_coupled, plan.sample_size / term.get_row_count(), shift}, executor);
  if (!plan.is_coupled) {
    for (Eigen::MatrixXd& block : blocks)
      factors_.push_back(factorize(problem, std::move(block), executor));
    return;
  }
  const Index count = problem.class_count();
  auto next_block = blocks.begin();
  const Index width = problem.column_count() + 1;
  Eigen::MatrixXd hessian = Eigen::MatrixXd::Zero(count * width, count * width);
  for (Index first = 1; first < count; ++first) {
    for (Index second = 0; second < first; ++second) {
      const Eigen::MatrixXd& gram = *next_block++;
      hessian.block(first * width, second * width, width, width) = -gram;
      hessian.block(first * width, first * width, width, width) += gram;
      hessian.block(second * width, second * width, width, width) += gram;
    }
  }
  factors_.push_back(factorize(problem, std::move(hessian), executor));
}

void ClassGramPreconditioner::apply(Eigen::Ref<Eigen::ArrayXXd> values) const {
  const Index last = values.cols() - 1;
  Eigen::MatrixXd by_class = values.transpose();
  if (shift_.size() > 0) by_class.topRows(last) -= shift_ * by_class.row(last).eval();
  const Index size = by_class.size() / std::ssize(factors_);
  for (Index index = 0; index < std::ssize(factors_); ++index) {
    auto part = Vector::Map(by_class.data() + (index * size), size);
    part = factors_[index].solve(part);
  }
  for (Index label = 0; label < by_class.cols() && shift_.size() > 0; ++label)
    by_class(last, label) -= shift_.dot(by_class.col(label).head(last));
  values = by_class.transpose();
}

}  // namespace swiftmargin::newton

#include "streaming/diagonal_precision.hpp"

#include <utility>

namespace swiftmargin::streaming {
namespace {

/// A centered sum of squares is at least this fraction of the uncentered one, its rounding error.
constexpr double kRelativeRounding = 1e-15;

}  // namespace

DiagonalPrecision::DiagonalPrecision(Vector curvature, std::span<const Index> frequent_columns,
                                     Eigen::MatrixXd means, Intercept intercept, double damping)
    : curvature_(std::move(curvature)),
      frequent_columns_(frequent_columns),
      means_(std::move(means)),
      intercept_(intercept),
      damping_(damping) {}

void DiagonalPrecision::add_hessian(const BatchTerm& term, const Executor& executor) {
  const Eigen::ArrayXXd curvatures = term.compute_output_curvatures();
  Vector squares = term.sum_rows(curvatures, true, executor);
  const Vector sums = means_.size() > 0 ? term.sum_rows(curvatures, false, executor) : Vector();
  // The pairwise update of Chan, Golub and LeVeque (1979).
  for (Index output = 0; output < means_.rows(); ++output) {
    const Index last = locate_parameter(means_.cols(), output);
    const double batch_total = squares[last];
    if (!(batch_total > 0.0)) continue;
    const double fraction = batch_total / (curvature_[last] + batch_total);
    for (Index index = 0; index < means_.cols(); ++index) {
      const Index parameter = locate_parameter(index, output);
      const double mean = sums[parameter] / batch_total;
      const double difference = mean - means_(output, index);
      double& square = squares[parameter];
      square = std::max(square - (mean * sums[parameter]), kRelativeRounding * square) +
               (fraction * curvature_[last] * difference * difference);
      means_(output, index) += fraction * difference;
    }
  }
  curvature_ += squares;
}

void DiagonalPrecision::factorize(const Executor& /*executor*/) {
  inverse_diagonal_ = (1.0 + curvature_.array()).inverse();
  frequent_inverses_.clear();
  for (Index output = 0; output < means_.rows(); ++output) {
    Vector inverses(means_.cols());
    for (Index index = 0; index < means_.cols(); ++index) {
      inverses[index] = inverse_diagonal_[locate_parameter(index, output)];
    }
    const double total = curvature_[locate_parameter(means_.cols(), output)] + damping_;
    frequent_inverses_.emplace_back(std::move(inverses), means_.row(output).transpose(), total,
                                    intercept_);
  }
}

void DiagonalPrecision::add_product(const Vector& vector, Vector& total) const {
  const Index size = vector.size() - means_.rows();
  total.head(size).array() += (1.0 + curvature_.head(size).array()) * vector.head(size).array();
  for (Index output = 0; output < means_.rows(); ++output) {
    const Index last = size + output;
    double mean_score = vector[last];
    for (Index index = 0; index < means_.cols(); ++index) {
      mean_score += means_(output, index) * vector[locate_parameter(index, output)];
    }
    const double factor = (curvature_[last] + damping_) * mean_score;
    for (Index index = 0; index < means_.cols(); ++index) {
      total[locate_parameter(index, output)] += factor * means_(output, index);
    }
    if (intercept_.is_fitted) total[last] += factor + (intercept_.penalty * vector[last]);
  }
}

void DiagonalPrecision::solve(const Vector& rhs, Vector& solution) const {
  solution = inverse_diagonal_.cwiseProduct(rhs);
  Vector part(means_.cols() + 1);
  Vector solved;
  for (Index output = 0; output < means_.rows(); ++output) {
    for (Index index = 0; index < part.size(); ++index) {
      part[index] = rhs[locate_parameter(index, output)];
    }
    frequent_inverses_[output].apply(part, solved);
    for (Index index = 0; index < part.size(); ++index) {
      solution[locate_parameter(index, output)] = solved[index];
    }
  }
}

}  // namespace swiftmargin::streaming

#include "solvers/newton/cholesky_solver.hpp"

#include <cmath>

#include "matrix/gram.hpp"

namespace swiftmargin::newton {
namespace {

/// A column is centered once its squared mean exceeds its variance by this factor.
constexpr double kMaxOffsetRatio = 1e6;

constexpr int kMaxShiftUpdates = 2;

}  // namespace

bool CholeskySolver::update_shift(const Eigen::MatrixXd& gram, const Penalty& penalty) {
  const Index last = gram.rows() - 1;
  const double total = gram(last, last);
  if (!(total > 0.0)) return false;
  bool has_changed = false;
  for (Index column = 0; column < last; ++column) {
    const double mean = gram(last, column) / total;
    const double offset_part = total * mean * mean;
    const double spread_part = std::max(gram(column, column) - offset_part, 0.0);
    if (offset_part <= kMaxOffsetRatio * (spread_part + penalty.get_column_weight(column)))
      continue;
    if (request_.shift.size() == 0) request_.shift.setZero(last);
    request_.shift[column] += mean;
    has_changed = true;
  }
  return has_changed;
}

bool CholeskySolver::factorize(const Hessian& hessian, const Eigen::MatrixXd& gram, double jitter,
                               const Executor& executor) {
  const Penalty& penalty = hessian.problem.penalty;
  const Index last = gram.rows() - 1;
  const bool is_centered = request_.shift.size() > 0;
  const Index size = last + (penalty.intercept.is_fitted || is_centered ? 1 : 0);
  Eigen::MatrixXd matrix = gram.topLeftCorner(size, size);
  for (Index column = 0; column < last; ++column) {
    // The gradient's rounding error grows with the column's mean, and the jitter must keep it from
    // causing a long step in a direction that has no curvature.
    const double diagonal = std::max(gram(column, column), 0.0);
    const double offset_part =
        is_centered ? gram(last, last) * std::pow(request_.shift[column], 2) : 0.0;
    matrix(column, column) =
        penalty.get_column_weight(column) + diagonal +
        (jitter * (diagonal + std::sqrt(diagonal * offset_part) + (1e-9 * offset_part)));
  }
  if (size > last) {
    matrix(last, last) = ((1.0 + jitter) * std::max(gram(last, last), 0.0)) +
                         hessian.get_intercept_damping() +
                         (is_centered ? 0.0 : penalty.intercept.penalty);
  }
  hessian.counter.add_work(estimate_factorization_work(size));
  return factor_.factorize(std::move(matrix), executor);
}

Vector CholeskySolver::solve_centered(const Intercept& intercept, Vector rhs) const {
  // b = a . (w, u) for a = (-shift, 1).
  const Index last = rhs.size() - 1;
  Vector a(last + 1);
  a << -request_.shift, 1.0;
  rhs.head(last) -= rhs[last] * request_.shift;
  if (intercept.is_free()) {
    Vector solution = factor_.solve(rhs);
    solution[last] = a.dot(solution);
    return solution;
  }
  // The penalty on b adds penalty a a' to the factorized matrix, and an absent intercept is an
  // infinite penalty. The Sherman-Morrison correction is applied before and after the solve, since
  // either alone would cancel twice as many digits.
  const double inverse_penalty = intercept.is_fitted ? 1.0 / intercept.penalty : 0.0;
  const Vector solved_a = factor_.solve(a);
  const double denominator = inverse_penalty + a.dot(solved_a);
  const double multiplier = solved_a.dot(rhs) / denominator;
  Vector solution = factor_.solve(rhs - (multiplier * a));
  const double correction = (a.dot(solution) - (inverse_penalty * multiplier)) / denominator;
  solution -= correction * solved_a;
  solution[last] = inverse_penalty * (multiplier + correction);
  return solution;
}

Vector CholeskySolver::solve(const Hessian& hessian, const Vector& rhs, bool is_accurate,
                             const Executor& executor) {
  const Penalty& penalty = hessian.problem.penalty;
  const DataSummary& data = hessian.term.get_summary();
  request_.needs_current_curvatures = is_accurate;
  request_.needs_float64 = request_.needs_float64 || is_accurate || !penalty.is_uniform() ||
                           hessian.curvatures.trace + hessian.curvatures.total > kMaxFloat32Trace;
  if (hessian.curvatures.hessian_row_count == 0.0) request_.shift.resize(0);
  GramResult result;
  const auto update_gram = [&] {
    result = hessian.term.compute_gram(request_, executor);
    hessian.counter.add_visits(result.rows_read, data,
                               (result.is_float32 ? 1.0 : 2.0) * data.gram_work);
    is_factorized_ = is_factorized_ && !result.has_changed;
  };
  update_gram();
  for (int count = 0; count < kMaxShiftUpdates && !is_factorized_ && !result.is_float32 &&
                      update_shift(*result.gram, penalty);
       ++count) {
    update_gram();
  }
  // Rounding can make H indefinite. Try more precision first, then more diagonal jitter.
  for (double jitter = 4e-15; !is_factorized_ && jitter < 1e6;) {
    executor.check_cancelled();
    is_factorized_ = factorize(hessian, *result.gram, jitter, executor);
    if (!is_factorized_ && result.is_float32) {
      request_.needs_float64 = true;
      update_gram();
    } else {
      jitter *= 30.0;
    }
  }
  Vector solution = Vector::Zero(rhs.size());
  if (!is_factorized_) return solution;
  if (request_.shift.size() > 0) return solve_centered(penalty.intercept, rhs);
  solution.head(factor_.size()) = factor_.solve(rhs.head(factor_.size()));
  return solution;
}

}  // namespace swiftmargin::newton

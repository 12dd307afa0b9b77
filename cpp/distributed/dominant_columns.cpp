#include "distributed/dominant_columns.hpp"

#include <algorithm>

namespace swiftmargin::distributed {

std::optional<RemoteDominantColumns> RemoteDominantColumns::find(RemoteDataTerm& term,
                                                                 const ProblemSummary& problem,
                                                                 const Executor& executor) {
  if (!term.may_have_dominant_columns()) return std::nullopt;
  const Penalty& penalty = problem.penalty;
  const double row_count = problem.data.row_count;
  term.set_uniform_curvatures(1.0 / row_count);
  auto [means, squares] = term.sum_column_curvatures(executor);
  double max_column_weight = 0.0;
  for (Index column = 0; column < squares.size(); ++column) {
    squares[column] /= penalty.get_column_weight(column);
    max_column_weight = std::max(max_column_weight, penalty.get_column_weight(column));
  }
  // The left side bounds the square of every entry after ADMM has rotated the columns.
  if (max_column_weight * row_count * squares.sum() > kMaxEntryMagnitude * kMaxEntryMagnitude)
    return std::nullopt;

  RemoteDominantColumns result;
  dual_ascent::DominantColumns& basis = result.basis;
  result.remaining_curvature = basis.select_columns(squares, problem.loss, problem.data);
  const Index count = basis.size();
  if (count == 0) return std::nullopt;
  basis.means = penalty.intercept.is_free() ? Vector(means(basis.columns)) : Vector::Zero(count);
  basis.factor.setIdentity(count, count);
  if (!basis.factorize_metric(term.sum_dominant_hessian(basis).topLeftCorner(count, count),
                              penalty))
    return std::nullopt;
  term.track_dominant_hessian(basis);
  return result;
}

DualityGap::HessianSolver RemoteDominantColumns::create_hessian_solver(
    RemoteDataTerm& term, const Intercept& intercept) const {
  return [this, &term, intercept](const Vector& residual) {
    return basis.solve_hessian(term.get_dominant_hessian(), intercept, residual);
  };
}

}  // namespace swiftmargin::distributed

#include "solvers/newton/system_solver.hpp"

#include <limits>

#include "losses/registry.hpp"
#include "matrix/gram.hpp"
#include "solvers/conjugate_gradients.hpp"

namespace swiftmargin::newton {
namespace {

/// The fewest products with H that a whole fit takes.
constexpr double kMinProductCount = 20.0;

double estimate_cholesky_work(const Hessian& hessian) {
  const Index column_count = hessian.problem.column_count;
  if (column_count > kMaxStoredColumns) return std::numeric_limits<double>::infinity();
  const DataSummary& data = hessian.term.get_summary();
  return (data.gram_work * hessian.curvatures.hessian_row_count / data.row_count) +
         (3.0 * estimate_factorization_work(column_count));
}

/// Balancing the duals for the intercept's entry moves X' theta by a multiple of a mean row.
double estimate_gap(const ProblemSummary& problem, const Vector& gradient) {
  const double row_norm =
      std::sqrt(problem.data.weighted_squared_norm_sum / problem.data.total_cost);
  const double distance = problem.penalty.compute_dual_norm(as_span(gradient)) +
                          (std::max(row_norm, 1.0) * std::abs(gradient[problem.column_count]));
  return 0.5 * distance * distance;
}

}  // namespace

Vector NewtonSystemSolver::solve(const Hessian& hessian, const Vector& rhs, bool is_accurate,
                                 double target_gap, const Executor& executor) {
  const double min_iterative_work = 1e5 + (2.0 * kMinProductCount * hessian.estimate_pass_work());
  double work_limit = estimate_cholesky_work(hessian) - iterative_work_;
  if (cholesky_ || work_limit <= min_iterative_work) {
    subsampled_.reset();
    if (!cholesky_) cholesky_.emplace();
    return cholesky_->solve(hessian, rhs, is_accurate, executor);
  }

  // A sample goes out of date as the set of rows with D_i > 0 changes, but slowly.
  const double sampling_work = SubsampledPreconditioner::estimate_work(hessian);
  const double rebuild_cost_ratio = subsampled_ ? 2.0 : 0.5;
  const double work_until_sampling =
      iterative_work_at_sampling_ + (rebuild_cost_ratio * sampling_work) - iterative_work_;
  if (work_until_sampling <= 0.0) {
    subsampled_.emplace(hessian, executor);
    iterative_work_at_sampling_ = iterative_work_;
  }
  std::optional<DiagonalPreconditioner> diagonal;
  const Preconditioner* preconditioner = nullptr;
  if (subsampled_ && std::isfinite(sampling_work)) {
    preconditioner = &*subsampled_;
  } else {
    preconditioner = &diagonal.emplace(hessian, executor);
    work_limit = std::min(work_limit, work_until_sampling);
  }

  // A quadratic's residual is its next gradient, so restarting would only lose the Krylov space.
  const bool is_quadratic = get_loss_info(hessian.problem.loss).has_constant_curvature;
  const double step_tolerance = is_quadratic ? 1e-3 : 0.1;
  WorkCounter& counter = hessian.counter;
  const double initial_work = counter.get_work();
  Vector solution = solve_conjugate_gradients(
      [&](const Vector& vector, Vector& product) { hessian.multiply(vector, product, executor); },
      [&](const Vector& vector, Vector& result) {
        preconditioner->apply(vector, result, counter, executor);
      },
      rhs, is_accurate ? 1e-4 : step_tolerance,
      [&] { return counter.get_work() - initial_work > work_limit || counter.has_reached_limit(); },
      [&](const Vector& residual) {
        return is_quadratic && estimate_gap(hessian.problem, residual) < 0.5 * target_gap;
      });
  iterative_work_ += counter.get_work() - initial_work;
  return solution;
}

}  // namespace swiftmargin::newton

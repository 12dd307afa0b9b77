#include "solvers/extended_precision/dual_newton.hpp"

#include "losses/registry.hpp"

namespace swiftmargin::extended_precision {
namespace {

constexpr int kMaxNewtonIterations = 50;

/// The last iterations are iterative refinement of the linear solve.
constexpr int kMinNewtonIterations = 2;

/// In units of the score scale: the change of a residual at convergence, and the maximum of q |t|
/// in a dual step, whose residual has a rounding error proportional to q |t|.
constexpr double kResidualTolerance = 1e-10;
constexpr double kMaxDualStepScale = 1e3;

/// Reads the first left.size() entries of `right`.
DoubleDouble compute_dot_product(const ExtendedVector& left, const ExtendedVector& right) {
  DoubleDouble sum;
  for (Index index = 0; index < std::ssize(left); ++index) sum += left[index] * right[index];
  return sum;
}

/// Adds factor * source to the first source.size() entries of `destination`.
void add_multiple(DoubleDouble factor, const ExtendedVector& source, ExtendedVector& destination) {
  for (Index index = 0; index < std::ssize(source); ++index) {
    destination[index] += factor * source[index];
  }
}

/// Orthogonalizes vectors a_k by modified Gram-Schmidt: a_k = q_k + sum over j < k of u_kj q_j.
/// A vector may be longer than its predecessors, whose missing entries are 0.
class OrthogonalBasis {
 public:
  void append_vector(ExtendedVector vector) {
    ExtendedVector& coefficients = coefficients_.emplace_back();
    for (Index index = 0; index < std::ssize(vectors_); ++index) {
      coefficients.push_back(compute_dot_product(vectors_[index], vector) / squared_norms_[index]);
      add_multiple(-coefficients.back(), vectors_[index], vector);
    }
    squared_norms_.push_back(compute_dot_product(vector, vector));
    vectors_.push_back(std::move(vector));
  }

  /// Solves sum over j of (a_k . a_j) x_j = rhs_k. Sets `combination` to the sum of x_j a_j, by a
  /// recurrence whose error does not grow with the square of the condition number (Bjorck and
  /// Paige, "Solution of Augmented Linear Systems Using Orthogonal Factorizations", 1994).
  ExtendedVector solve_gram_system(ExtendedVector rhs, ExtendedVector& combination) const {
    for (Index index = 0; index < std::ssize(rhs); ++index) {
      rhs[index] -= compute_dot_product(coefficients_[index], rhs);
    }
    combination.assign(vectors_.back().size(), {});
    ExtendedVector solution(rhs.size());
    for (Index index = std::ssize(rhs) - 1; index >= 0; --index) {
      const ExtendedVector& vector = vectors_[index];
      add_multiple((rhs[index] - compute_dot_product(vector, combination)) / squared_norms_[index],
                   vector, combination);
      solution[index] += rhs[index] / squared_norms_[index];
      add_multiple(-solution[index], coefficients_[index], solution);
    }
    return solution;
  }

 private:
  std::vector<ExtendedVector> vectors_;
  std::vector<ExtendedVector> coefficients_;
  ExtendedVector squared_norms_;
};

/// A tangent to the graph of theta = -c l'(r): r = residual - slope (theta - dual).
struct Tangent {
  double residual = 0.0;
  double dual = 0.0;
  double slope = 0.0;  ///< Infinite if the dual is fixed at a bound or a kink.
};

/// Works on rows a_i = (x_i, 1) * column_scales, whose weights are the sum of theta_i a_i.
class DualNewton {
 public:
  explicit DualNewton(const DenseProblem& problem)
      : problem_(problem),
        column_scales_(problem.penalty_scales.cwiseInverse()),
        intercept_{problem.summary.constant.intercept},
        weights_(problem.matrix.cols()),
        duals_(problem.rows.size()) {
    // The duals of a free intercept sum to 0, so any scale gives the same solution.
    const Index last = problem.summary.column_count;
    if (std::isinf(column_scales_[last])) column_scales_[last] = problem.rows.norms.maxCoeff();
    for (Index row = 0; row < problem.rows.size(); ++row) {
      ExtendedVector& scaled_row = scaled_rows_.emplace_back();
      for (Index column = 0; column <= last; ++column) {
        scaled_row.push_back(DoubleDouble{problem.matrix(row, column)} *
                             DoubleDouble{column_scales_[column]});
      }
    }
  }

  /// Sets each row's tangent at the result of a dual coordinate step. Returns whether all of those
  /// steps are negligible.
  bool update_tangents() {
    const double score_scale = problem_.summary.get_score_scale();
    bool has_converged = true;
    tangents_.clear();
    for (Index row = 0; row < std::ssize(duals_); ++row) {
      const double cost = problem_.rows.costs[row];
      const double r = compute_residual(row).head;
      const double t = duals_[row].head / cost;
      const double q =
          std::min(cost * compute_dot_product(scaled_rows_[row], scaled_rows_[row]).head,
                   kMaxDualStepScale * score_scale / std::abs(t));
      tangents_.push_back(visit_loss(problem_.summary.loss, [&](const auto& loss) {
        const Pack<1> y(problem_.rows.targets[row]);
        const Pack<1> next = loss.compute_dual_step(Pack<1>(r), y, Pack<1>(t), Pack<1>(q));
        return Tangent{r + (q * (next[0] - t)), cost * next[0],
                       loss.compute_conjugate_curvature(next, y)[0] / cost};
      }));
      has_converged &= std::abs(tangents_.back().residual - r) <= kResidualTolerance * score_scale;
    }
    return has_converged;
  }

  /// Moves every row onto its tangent. Returns false if all duals are fixed.
  bool take_step() {
    std::vector<Index> free_rows;
    DoubleDouble dual_sum;
    weights_.assign(weights_.size(), {});
    for (Index row = 0; row < std::ssize(duals_); ++row) {
      if (std::isfinite(tangents_[row].slope)) {
        free_rows.push_back(row);
      } else {
        duals_[row] = {tangents_[row].dual};
      }
      dual_sum += duals_[row];
      add_multiple(duals_[row], scaled_rows_[row], weights_);
    }
    if (free_rows.empty()) return false;

    // The system's matrix A A' + diag(slope) is the Gram matrix of the rows of (A, sqrt(slope)).
    OrthogonalBasis basis;
    ExtendedVector rhs;
    for (const Index row : free_rows) {
      const auto [residual, dual, slope] = tangents_[row];
      ExtendedVector vector = scaled_rows_[row];
      vector.resize(vector.size() + rhs.size());
      vector.push_back({std::sqrt(slope)});
      basis.append_vector(std::move(vector));
      rhs.push_back(DoubleDouble{residual - (slope * (duals_[row] - DoubleDouble{dual}).head)} -
                    compute_residual(row));
    }
    ExtendedVector weight_step;
    if (problem_.summary.penalty.intercept.is_free()) {
      const ExtendedVector ones(rhs.size(), {1.0});
      const ExtendedVector response = basis.solve_gram_system(ones, weight_step);
      const DoubleDouble intercept_step =
          (dual_sum + compute_dot_product(response, rhs)) / compute_dot_product(response, ones);
      add_multiple(-intercept_step, ones, rhs);
      intercept_ += intercept_step;
    }
    const ExtendedVector dual_step = basis.solve_gram_system(rhs, weight_step);
    for (Index index = 0; index < std::ssize(free_rows); ++index) {
      duals_[free_rows[index]] += dual_step[index];
    }
    weight_step.resize(weights_.size());
    add_multiple({1.0}, weight_step, weights_);
    return true;
  }

  [[nodiscard]] DualSolution create_solution() const {
    DualSolution solution{duals_, Vector(weights_.size()), Vector(duals_.size())};
    for (Index column = 0; column < std::ssize(weights_); ++column) {
      solution.model[column] = column_scales_[column] * weights_[column].head;
    }
    if (problem_.summary.penalty.intercept.is_free()) {
      solution.model[problem_.summary.column_count] += intercept_.head;
    }
    for (Index row = 0; row < std::ssize(duals_); ++row) {
      solution.residuals[row] = tangents_[row].residual;
      const double cost = problem_.rows.costs[row];
      const double t = duals_[row].head / cost;
      const double feasible = visit_loss(problem_.summary.loss, [&](const auto& loss) {
        return loss.project_dual(Pack<1>(t), Pack<1>(problem_.rows.targets[row]))[0];
      });
      if (feasible != t) solution.duals[row] = {cost * feasible};
    }
    return solution;
  }

 private:
  [[nodiscard]] DoubleDouble compute_residual(Index row) const {
    const bool is_free = problem_.summary.penalty.intercept.is_free();
    return compute_dot_product(scaled_rows_[row], weights_) +
           ((is_free ? intercept_ : DoubleDouble{}) - problem_.origins[row]);
  }

  const DenseProblem& problem_;
  Vector column_scales_;
  std::vector<ExtendedVector> scaled_rows_;
  DoubleDouble intercept_;  ///< Used only if the intercept is free.
  ExtendedVector weights_;
  ExtendedVector duals_;
  std::vector<Tangent> tangents_;
};

}  // namespace

std::optional<DualSolution> solve_dual(const DenseProblem& problem,
                                       const StoppingCriteria& criteria, double& passes,
                                       const Executor& executor) {
  DualNewton newton(problem);
  for (int iteration = 0; iteration < kMaxNewtonIterations; ++iteration) {
    executor.check_cancelled();
    if (criteria.find_reached_limit(passes)) break;
    const bool has_converged = newton.update_tangents();
    if (has_converged && iteration >= kMinNewtonIterations) return newton.create_solution();
    passes += 1.0;
    if (!newton.take_step()) break;
  }
  return std::nullopt;
}

}  // namespace swiftmargin::extended_precision

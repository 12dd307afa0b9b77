#include "solvers/extended_precision/refit.hpp"

#include "problem/stored_solution.hpp"
#include "solvers/extended_precision/dual_newton.hpp"
#include "solvers/extended_precision/lattice.hpp"

namespace swiftmargin::extended_precision {
namespace {

constexpr Index kMaxRows = 64;
constexpr Index kMaxColumns = 128;

/// Each round multiplies the residuals' weights in the lattice's norm by at most this factor.
constexpr double kRowWeightGrowth = 4096.0;

/// The range of the search for the ends of a row's interval, in units of the score scale.
constexpr double kMinIntervalWidth = 1e-60;
constexpr double kMaxIntervalWidth = 1e3;

/// The distance from `residual` in `direction`, which is -1 or +1, within which the row's gap is at
/// most `max_gap`. Accurate to a factor of 2.
double find_interval_end(const DenseProblem& problem, Index row, double residual, double dual,
                         double direction, double max_gap) {
  const double score_scale = problem.summary.get_score_scale();
  double distance = kMinIntervalWidth * score_scale;
  while (distance < kMaxIntervalWidth * score_scale &&
         problem.compute_row_gap(row, residual + (2.0 * direction * distance), dual) <= max_gap) {
    distance *= 2.0;
  }
  return distance;
}

/// A diagonal basis of a lattice of float64 models, which contains those whose weights or whose
/// terms x_ij w_j differ from the optimum's by `relative_change` times the largest.
Eigen::MatrixXd create_basis(const DenseProblem& problem, const Vector& optimum,
                             double relative_change) {
  const Eigen::ArrayXd column_sizes = problem.matrix.cwiseAbs().colwise().maxCoeff();
  const double max_term = (column_sizes * optimum.array().abs()).maxCoeff();
  const double max_weight = optimum.cwiseProduct(problem.penalty_scales).cwiseAbs().maxCoeff();
  Eigen::MatrixXd basis = Eigen::MatrixXd::Zero(optimum.size(), (column_sizes > 0.0).count());
  Index count = 0;
  for (Index column = 0; column < optimum.size(); ++column) {
    if (column_sizes[column] == 0.0) continue;
    const double range =
        std::min(max_term / column_sizes[column], max_weight / problem.penalty_scales[column]);
    const double bound = std::abs(optimum[column]) + (relative_change * range);
    basis(column, count++) = std::nextafter(bound, HUGE_VAL) - bound;
  }
  return basis;
}

/// Searches the float64 models near the optimum for one that has a small gap.
///
/// Rounding each weight to its nearest float64 leaves residuals of about 1e-16, which a large cost
/// turns into most of the objective. But the weights may move by sqrt(tol) along the null space of
/// X, and among that many float64 models some have far smaller residuals. Finding one is a closest
/// vector problem, in a norm that weights each residual by the inverse of its allowed error.
class ModelRounding {
 public:
  ModelRounding(const DenseProblem& problem, DualSolution solution, const DualityGap& gap)
      : problem_(problem),
        optimum_(std::move(solution.model)),
        model_(optimum_),
        target_residuals_(std::move(solution.residuals)),
        max_row_weights_(problem.rows.size()),
        row_weight_(1.0 / problem.rows.norms.maxCoeff()) {
    const Index row_count = problem.rows.size();
    double objective = problem.summary.penalty.compute_value(as_span(optimum_));
    for (Index row = 0; row < row_count; ++row) {
      // The computed residual of an interpolated row is rounding error.
      const double dual = solution.duals[row].head;
      double& residual = target_residuals_[row];
      if (problem.compute_row_gap(row, 0.0, dual) < problem.compute_row_gap(row, residual, dual)) {
        residual = 0.0;
      }
      objective += problem.compute_loss(row, residual);
    }
    // The target is the center of the allowed interval, so it is biased to a loss's flatter side.
    const double max_gap = gap.compute_target(objective);
    const double max_row_gap = 0.5 * max_gap / static_cast<double>(row_count);
    const double max_weight_error = std::sqrt(max_gap / static_cast<double>(optimum_.size()));
    for (Index row = 0; row < row_count; ++row) {
      const double dual = solution.duals[row].head;
      double& residual = target_residuals_[row];
      const double below = find_interval_end(problem, row, residual, dual, -1.0, max_row_gap);
      const double above = find_interval_end(problem, row, residual, dual, 1.0, max_row_gap);
      residual += 0.5 * (above - below);
      max_row_weights_[row] = 4.0 * max_weight_error / (below + above);
    }
    basis_ = create_basis(problem, optimum_, 4.0 * std::sqrt(max_gap / objective));
    spacings_ = basis_.rowwise().sum();
    for (Index column = 0; column < model_.size(); ++column) {
      const double spacing = spacings_[column];
      if (spacing > 0.0) model_[column] -= std::remainder(model_[column], spacing);
    }
  }

  [[nodiscard]] const Vector& get_model() const { return model_; }

  /// False once the norm is final, or the basis has entries too large for float64 to hold exactly.
  [[nodiscard]] bool has_next_round() const {
    const Eigen::ArrayXd max_entries = basis_.cwiseAbs().rowwise().maxCoeff();
    return row_weight_ < max_row_weights_.maxCoeff() &&
           (kUnitRoundoff * max_entries <= spacings_.array()).all();
  }

  /// Increases the residuals' weights, and moves the model to a closest vector in the new norm.
  /// Small increases keep the basis nearly reduced, so that float64 suffices to reduce it.
  void run_round(const Executor& executor) {
    row_weight_ *= kRowWeightGrowth;
    const Vector row_weights = max_row_weights_.cwiseMin(row_weight_);
    const auto compute_image = [&](const Vector& weights, const Vector& residuals) {
      Vector image(weights.size() + residuals.size());
      image << weights.cwiseProduct(problem_.penalty_scales), residuals.cwiseProduct(row_weights);
      return image;
    };
    const Vector target = compute_image(
        optimum_ - model_, target_residuals_ - problem_.multiply_exactly(model_, problem_.origins));
    const ExtendedVector zeros(problem_.rows.size());
    Eigen::MatrixXd images(target.size(), basis_.cols());
    for (Index index = 0; index < basis_.cols(); ++index) {
      const Vector vector = basis_.col(index);
      images.col(index) = compute_image(vector, problem_.multiply_exactly(vector, zeros));
    }
    model_ += find_closest_vector(basis_, images, target, executor);
  }

 private:
  const DenseProblem& problem_;
  Vector optimum_;
  Vector model_;
  Vector target_residuals_;
  Vector max_row_weights_;
  Eigen::MatrixXd basis_;
  Vector spacings_;  ///< Each entry of the model is a multiple of its spacing.
  double row_weight_;
};

}  // namespace

bool is_supported(const ProblemSet& problems) {
  return !problems.penalty().has_l1_term() && std::ssize(problems.rows()) <= kMaxRows &&
         problems.matrix().n_columns <= kMaxColumns &&
         problems.get_shared_summary().weighted_squared_norm_sum > 0.0;
}

std::optional<Certificate> refit_problem(const ProblemSet& problems, Index problem,
                                         const ProblemSummary& summary,
                                         const StoppingCriteria& criteria,
                                         const Solutions& solutions, double& passes,
                                         const Executor& executor) {
  const DenseProblem dense(problems, problem, summary);
  const std::optional<DualSolution> solution = solve_dual(dense, criteria, passes, executor);
  if (!solution) return std::nullopt;
  RowState state = dense.rows;
  state.dual_tails = state.duals;
  for (Index row = 0; row < state.size(); ++row) {
    state.duals[row] = solution->duals[row].head;
    state.dual_tails[row] = solution->duals[row].tail;
  }
  const CompensatedVector product = multiply_transposed_compensated(
      problems.matrix(), state.rows, state.duals.data(), state.dual_tails.data(), executor);

  const DualityGap gap(summary, criteria.tol);
  ModelRounding rounding(dense, *solution, gap);
  do {
    rounding.run_round(executor);
    passes += 1.0;
    const Vector& model = rounding.get_model();
    const Certificate certificate =
        gap.certify_sums(model, dense.sum_gap_terms(model, solution->duals, executor), product);
    if (gap.is_sufficient(certificate)) {
      store_solution(solutions, problem, model, certificate, state);
      return certificate;
    }
  } while (rounding.has_next_round() && !criteria.find_reached_limit(passes));
  return std::nullopt;
}

}  // namespace swiftmargin::extended_precision

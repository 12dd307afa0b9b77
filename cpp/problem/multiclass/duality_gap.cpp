#include "problem/multiclass/duality_gap.hpp"

#include <numbers>

#include "problem/multiclass/intercepts.hpp"

namespace swiftmargin::multiclass {
namespace {

constexpr int kMaxRefinements = 12;

/// Terms of the gap, as computed and as an upper bound.
struct GapTerms {
  double computed = 0.0;
  double bound = 0.0;
};

/// The total gap if the penalty has an L1 term. `error` bounds the rounding error of each entry of
/// the sum of theta_i (x_i, 1)'.
GapTerms compute_l1_gap(const Problem& problem, VectorView model, VectorView residual, double error,
                        const GapTerms& row_gap, const GapTerms& loss) {
  const Penalty& penalty = problem.summary.penalty;
  // Bounds the rounding error of `problem.penalties`, and of adding the product to the L2 gradient.
  const double scaling_error = bound_sum_error(4.0 + problem.summary.data.row_count);
  std::vector<ColumnPair> pairs;
  for (Index column = 0; column <= problem.column_count(); ++column) {
    const double scale = std::sqrt(problem.penalties[column]);
    for (Index label = 0; label < problem.class_count() && scale > 0.0; ++label) {
      const double weight = scale * problem.as_matrix(model)(label, column);
      const double l2_slope = (1.0 - penalty.l1_ratio) * weight;
      const double product = l2_slope - (problem.as_matrix(residual)(label, column) / scale);
      const ColumnPair pair{weight, product,
                            error + (scaling_error * (std::abs(product) + std::abs(l2_slope)))};
      if (weight != 0.0 || !(std::abs(product) + pair.error < penalty.l1_ratio))
        pairs.push_back(pair);
    }
  }
  const auto compute_scaled_gap = [&](double scale) {
    // A row's gap is convex in its dual, and is its loss at 0.
    GapTerms gap{std::lerp(loss.computed, row_gap.computed, scale),
                 std::lerp(loss.bound, row_gap.bound, scale)};
    for (const ColumnPair& pair : pairs) {
      gap.computed += penalty.bound_fenchel_young_gap({pair.weight, scale * pair.product, 0.0});
      gap.bound +=
          penalty.bound_fenchel_young_gap({pair.weight, scale * pair.product, scale * pair.error});
    }
    return gap;
  };
  const GapTerms scaled = compute_scaled_gap(penalty.compute_dual_scale(pairs));
  const GapTerms unscaled = compute_scaled_gap(1.0);
  return {std::min(scaled.computed, unscaled.computed), std::min(scaled.bound, unscaled.bound)};
}

/// `product_error` bounds the error of the sum of theta_i (x_i, 1)' in `residual`, relative to the
/// magnitudes of its terms.
Certificate combine_terms(const DualityGap& gap, const Problem& problem, VectorView model,
                          const CertificateSums& sums, VectorView residual, double product_error) {
  using enum CertificateSums::Column;
  const double penalty = problem.compute_penalty(model);
  const double objective = sums.gap.loss + penalty;
  const double rounding_error = sums.gap.rounding_error;
  const double row_gap = std::max(sums.gap.fenchel_young_gap, 0.0);
  double distance_error = product_error * sums.by_class.col(kDualNorms).sum();
  double imbalance_gap = 0.0;
  if (problem.intercept().is_free()) {
    const Eigen::ArrayXd imbalances = (residual.tail(problem.class_count()).array().abs() +
                                       (product_error * sums.by_class.col(kDualMagnitudes))) /
                                      problem.class_costs;
    distance_error += std::numbers::sqrt2 * (imbalances * sums.by_class.col(kNorms)).sum();
    imbalance_gap =
        (imbalances * (objective + rounding_error + sums.by_class.col(kScoreRanges))).sum();
  }
  GapTerms total{row_gap, row_gap + rounding_error};
  if (problem.summary.penalty.has_l1_term()) {
    total = compute_l1_gap(problem, model, residual, distance_error, total,
                           {sums.gap.loss, sums.gap.loss + rounding_error});
  } else {
    const double distance = problem.compute_dual_norm(residual);
    // The residual was accumulated onto the penalty's gradient.
    const double max_distance = distance + distance_error +
                                ((product_error + bound_sum_error(4.0)) * std::sqrt(2.0 * penalty));
    total = {total.computed + (0.5 * distance * distance),
             total.bound + (0.5 * max_distance * max_distance)};
  }
  const double term_count = problem.summary.data.row_count +
                            static_cast<double>(problem.column_count() + problem.class_count());
  // A q that sums to slightly more than 1 is feasible for a slightly larger cost.
  const double cost_error = bound_sum_error(static_cast<double>(problem.class_count()));
  return {.objective = objective,
          .relative_gap = bound_relative_gap(total.bound + imbalance_gap + (cost_error * objective),
                                             objective, rounding_error, term_count),
          .computed_gap = total.computed,
          .row_gap = row_gap,
          .meets_target = total.computed <= gap.compute_target(objective)};
}

/// Probabilities q in double-double arithmetic. A row's entry for its own class is not used.
class CompensatedDuals {
 public:
  explicit CompensatedDuals(const LocalDataTerm& term)
      : term_(term),
        heads_(term.probabilities()),
        tails_(RowValues::Zero(heads_.rows(), heads_.cols())) {}

  [[nodiscard]] const RowValues& get_heads() const { return heads_; }

  /// Adds the first-order change of the probabilities along `direction`, and clips them.
  void correct(const Vector& direction, const Executor& executor) {
    RowValues changes = term_.multiply_rows(direction, executor);
    term_.apply_row_hessians(changes);
    for (Index position = 0; position < heads_.cols(); ++position) {
      const Index y = term_.rows().labels[position];
      auto heads = heads_.col(position);
      auto tails = tails_.col(position);
      for (Index label = 0; label < heads.size(); ++label) {
        add_compensated(heads[label], tails[label], changes(label, position), 0.0);
        if (label == y || !(heads[label] > 0.0)) heads[label] = tails[label] = 0.0;
      }
      if (const double sum = heads.sum(); sum > 1.0) heads /= sum;
    }
  }

  /// Returns the heads and the tails of the sum of theta_i (x_i, 1)'.
  [[nodiscard]] std::pair<Vector, Vector> multiply(const Executor& executor) const {
    const LocalProblem& problem = term_.problem();
    const LabeledRows& rows = term_.rows();
    const Index width = problem.column_count() + 1;
    std::pair product{Vector(heads_.rows() * width), Vector(heads_.rows() * width)};
    for (Index label = 0; label < heads_.rows(); ++label) {
      CompensatedVector duals(rows.size());
      for (Index position = 0; position < rows.size(); ++position) {
        const auto add_entry = [&](Index entry, double factor) {
          add_compensated_product(duals.heads[position], duals.tails[position], factor,
                                  heads_(entry, position), tails_(entry, position));
        };
        if (rows.labels[position] != label) {
          add_entry(label, -rows.costs[position]);
          continue;
        }
        for (Index other = 0; other < heads_.rows(); ++other) {
          if (other != label) add_entry(other, rows.costs[position]);
        }
      }
      const CompensatedVector sums = multiply_transposed_compensated(
          problem.matrix(), rows.indices, duals.heads.data(), duals.tails.data(), executor);
      problem.as_matrix(product.first).row(label) = Eigen::ArrayXd::Map(sums.heads.data(), width);
      problem.as_matrix(product.second).row(label) = Eigen::ArrayXd::Map(sums.tails.data(), width);
    }
    return product;
  }

 private:
  const LocalDataTerm& term_;
  RowValues heads_;
  RowValues tails_;
};

/// Adds the gradient of the L1 term at `model` to `gradient`, and zeroes the entries at its kinks.
void add_l1_gradient(const Problem& problem, const Vector& model, Vector& gradient) {
  for (Index index = 0; index < model.size(); ++index) {
    const double slope = problem.summary.penalty.l1_ratio *
                         std::sqrt(problem.penalties[index / problem.class_count()]);
    if (slope == 0.0) continue;
    gradient[index] =
        model[index] == 0.0 ? 0.0 : gradient[index] + std::copysign(slope, model[index]);
  }
}

double count_product_terms(const Problem& problem) {
  return problem.summary.data.row_count + static_cast<double>(problem.class_count());
}

}  // namespace

Certificate certify(const DualityGap& gap, const Problem& problem, VectorView model,
                    const CertificateSums& sums, VectorView residual) {
  return combine_terms(gap, problem, model, sums, residual,
                       bound_sum_error(count_product_terms(problem)));
}

Certificate certify_duals(const DualityGap& gap, const LocalDataTerm& term, VectorView model,
                          const RowValues& q, const MutableVectorView& workspace,
                          const Executor& executor) {
  const LocalProblem& problem = term.problem();
  const RowValues balanced =
      problem.intercept().is_free() ? balance_duals(problem, q, executor) : RowValues();
  const RowValues& feasible = balanced.size() > 0 ? balanced : q;
  problem.differentiate_penalty(model, workspace);
  term.add_gradient(feasible, workspace, executor);
  return certify(gap, problem, model, term.sum_certificate_terms(feasible, executor), workspace);
}

Certificate certify_compensated(const DualityGap& gap, const LocalDataTerm& term,
                                const Vector& model, const DualityGap::HessianSolver& solve,
                                double& passes, const Executor& executor) {
  const Problem& problem = term.problem();
  CompensatedDuals duals(term);
  Vector newton_point = model;
  Certificate best;
  double previous_distance = std::numeric_limits<double>::infinity();
  for (int refinement = 0;; ++refinement) {
    const auto product = duals.multiply(executor);
    passes += 1.0;
    const auto compute_residual = [&](const Vector& point) -> Vector {
      Vector gradient(point.size());
      problem.differentiate_penalty(point, gradient);
      return (gradient - product.first) - product.second;
    };
    const Certificate certificate = combine_terms(
        gap, problem, model, term.sum_certificate_terms(duals.get_heads(), executor),
        compute_residual(model), bound_compensated_error(count_product_terms(problem)));
    if (certificate.relative_gap <= best.relative_gap) best = certificate;
    Vector residual = compute_residual(newton_point);
    if (problem.summary.penalty.has_l1_term()) add_l1_gradient(problem, model, residual);
    const double distance = problem.compute_dual_norm(residual);
    if (!solve || gap.is_sufficient(best) || refinement == kMaxRefinements ||
        (refinement > 1 && !(distance < 0.5 * previous_distance))) {
      return best;
    }
    previous_distance = distance;
    const Vector step = -solve(residual);
    if (!step.allFinite()) return best;
    newton_point += step;
    duals.correct(step, executor);
    passes += 1.0;
  }
}

}  // namespace swiftmargin::multiclass

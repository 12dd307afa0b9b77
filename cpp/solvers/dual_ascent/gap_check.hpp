#pragma once

#include <array>
#include <vector>

#include "problem/local_data_term.hpp"
#include "solvers/dual_ascent/coordinate_ascent_epoch.hpp"

namespace swiftmargin::dual_ascent {

/// Scores every row, to evaluate the duality gap and to measure the dual's curvature.
template <int kLanes>
class GapCheck {
 public:
  using P = Pack<kLanes>;

  GapCheck(DualState<kLanes>& state, const SolverInput& input)
      : state_(state), summaries_(input.summaries), snapshots_(state.rows.size()) {
    if (state.columns.get_dominant()) target_fraction_ = 0.5;
    for (int lane = 0; lane < state.lane_count; ++lane) {
      gaps_.emplace_back(summaries_[state.problem_indices[lane]], input.criteria.tol);
    }
  }

  [[nodiscard]] const DualityGap& get_gap(int lane) const { return gaps_[lane]; }
  [[nodiscard]] const Certificate& get_certificate(int lane) const { return certificates_[lane]; }
  [[nodiscard]] bool is_solved(int lane) const {
    return gaps_[lane].is_sufficient(certificates_[lane]);
  }

  /// Whether the certificates are upper bounds, rather than estimates.
  [[nodiscard]] bool is_certified() const { return is_certified_; }

  /// The dual's curvature along the change since the last check, in coordinates scaled to unit
  /// curvature. Directions of low curvature converge last, so it approaches the minimum.
  [[nodiscard]] double get_curvature(int lane) const { return curvature_[lane]; }

  /// The change of a row's t between the last two checks.
  [[nodiscard]] double get_dual_change(Index index, int lane) const {
    return snapshots_[index].change[lane];
  }

  /// Makes the current state the reference for the next change, after an update outside an epoch.
  void update_snapshots(const Executor& executor) {
    sum_duals();
    intercept_ = state_.get_intercept();
    score_rows(executor);
    previous_dual_sum_ = state_.dual_sum;
  }

  /// Estimates the gaps, and certifies them if `must_certify` or if they may suffice. Returns the
  /// number of passes that it took.
  double run(bool must_certify, const Executor& executor) {
    sum_duals();
    intercept_ = state_.get_intercept();
    const Sums sums = score_rows(executor);
    const P sum_change = state_.dual_sum - std::exchange(previous_dual_sum_, state_.dual_sum);
    curvature_ =
        (sums.curvature + (state_.augmentation_weight * sum_change.square())) / sums.squared_change;
    score_change_ = (sums.squared_score_change / state_.problems.rows().size()).sqrt();
    scaling_distance_ = sums.scaling_distance;
    measure_weight_norm(executor);

    const P proximal_distance = state_.columns.compute_distance(state_.weights);
    bool may_suffice = true;
    bool needs_distance = false;
    for (int lane = 0; lane < state_.lane_count; ++lane) {
      const GapSums rows{.loss = sums.rows.loss[lane],
                         .fenchel_young_gap = sums.rows.fenchel_young_gap[lane]};
      const DualityGap& gap = gaps_[lane];
      certificates_[lane] = gap.estimate(rows, get_pair(lane, proximal_distance[lane]));
      const Certificate& estimate = certificates_[lane];
      const bool is_small =
          estimate.computed_gap <= target_fraction_ * gap.compute_target(estimate.objective);
      const double margin_violation = (1.0 - sums.min_margin[lane]) / target_fraction_;
      may_suffice = may_suffice && (is_small || gap.is_near_margin(1.0 - margin_violation));
      const Certificate bound =
          gap.estimate(rows, get_pair(lane, state_.rounding_error_bound[lane]));
      needs_distance = needs_distance || !gap.is_sufficient(bound);
    }
    is_certified_ = may_suffice || must_certify;
    if (!is_certified_) return 1.0;
    double passes = 1.0;
    P distance = state_.rounding_error_bound;
    if (needs_distance && !state_.columns.get_dominant()) {
      distance = measure_distance(executor);
      if (!state_.columns.is_active())
        state_.rounding_error_bound = distance + state_.bound_product_error();
      passes += 1.0;
    }
    double lane_passes = 0.0;
    for (int lane = 0; lane < state_.lane_count; ++lane)
      lane_passes = std::max(lane_passes, certify_lane(lane, distance[lane], executor));
    // Refined duals have a larger gap than the estimate, and a failed attempt costs several passes.
    if (lane_passes > 0.0) target_fraction_ = std::max(0.25 * target_fraction_, 0.01);
    return passes + lane_passes;
  }

  /// Reactivates the rows that may move if scores change as much as they did since the last check.
  [[gnu::flatten]] void select_active_rows(bool for_many_epochs) {
    const P threshold = for_many_epochs ? P(state_.shrinking_threshold.max(score_change_))
                                        : state_.shrinking_threshold;
    state_.active_rows.clear();
    state_.inactive_loss.setZero();
    state_.visit_loss([&](const auto& loss) {
      for (const Index index : state_.problems.rows()) {
        const auto& row = state_.rows[index];
        const P score = snapshots_[index].product + state_.get_score_offset(index);
        if (state_.can_shrink(loss, row, score, threshold)) {
          state_.inactive_loss +=
              state_.get_cost(row) * loss.compute_value(score, state_.get_target(row));
        } else {
          state_.active_rows.push_back(index);
        }
      }
    });
  }

 private:
  /// A row at the last check.
  struct Snapshot {
    P dual;
    P product;
    typename DualState<kLanes>::Element change;
  };

  struct Sums {
    LaneSums<P> rows;
    P min_margin = P::Constant(std::numeric_limits<double>::infinity());
    P scaling_distance = P::Zero();  ///< Bounds how far scaling the duals moves X' theta.
    P curvature = P::Zero();
    P squared_change = P::Zero();
    P squared_score_change = P::Zero();

    Sums& operator+=(const Sums& other) {
      rows.loss += other.rows.loss;
      rows.fenchel_young_gap += other.rows.fenchel_young_gap;
      min_margin = min_margin.min(other.min_margin);
      scaling_distance += other.scaling_distance;
      curvature += other.curvature;
      squared_change += other.squared_change;
      squared_score_change += other.squared_score_change;
      return *this;
    }
  };

  [[nodiscard]] PrimalDualPair get_pair(int lane, double distance) const {
    return {.weight_norm = state_.weight_norm_bound[lane],
            .intercept = intercept_[lane],
            .duals = {.positive = positive_sum_[lane], .negative = negative_sum_[lane]},
            .distance = scaling_distance_[lane] + distance};
  }

  [[gnu::flatten]] void sum_duals() {
    if (!state_.problems.penalty().intercept.is_fitted) return;
    P positive = P::Zero();
    P negative = P::Zero();
    for (const Index index : state_.problems.rows()) {
      const P theta = state_.get_cost(state_.rows[index]) * state_.rows[index].dual;
      positive += theta.max(0.0);
      negative -= theta.min(0.0);
    }
    positive_sum_ = positive;
    negative_sum_ = negative;
    state_.dual_sum = positive - negative;
  }

  Sums score_rows(const Executor& executor) {
    const ProblemSet& problems = state_.problems;
    P positive_scaling;
    P negative_scaling;
    for (int lane = 0; lane < kLanes; ++lane) {
      const DualScaling scaling =
          compute_dual_scaling(get_pair(lane, 0.0).duals, problems.penalty().intercept);
      positive_scaling[lane] = scaling.positive;
      negative_scaling[lane] = scaling.negative;
    }
    // With dominant columns, duals are refined, not scaled, and the distance is only an estimate.
    const bool has_dominant_columns = state_.columns.get_dominant() != nullptr;
    const auto add_row = [&](Index index, const P& product,
                             Sums& sums) __attribute__((noinline, flatten)) {
      const auto& row = state_.rows[index];
      const P cost = state_.get_cost(row);
      const P score = product + state_.get_score_offset(index);
      const P scaled_dual =
          (positive_scaling * row.dual.max(0.0)) + (negative_scaling * row.dual.min(0.0));
      const P change = row.dual - snapshots_[index].dual;
      const P product_change = product - snapshots_[index].product;
      snapshots_[index] = {row.dual, product, convert<typename DualState<kLanes>::Scalar>(change)};
      const P conjugate_change =
          state_.template visit_loss<P>([&](const auto& loss) __attribute__((flatten)) -> P {
            sums.rows.add_row(loss, score, state_.get_target(row), scaled_dual, cost);
            return change / loss.get_smoothness();
          });
      sums.curvature += cost * change * (product_change + conjugate_change);
      sums.squared_change +=
          cost * change *
          ((cost * change * (row.squared_norm + state_.augmentation_weight)) + conjugate_change);
      sums.min_margin = sums.min_margin.min(score * state_.get_target(row));
      sums.scaling_distance +=
          cost * (row.dual - scaled_dual).abs() *
          std::sqrt(has_dominant_columns ? row.squared_norm : problems.squared_norms()[index]);
      sums.squared_score_change += product_change.square();
    };
    const auto sum_chunk = [&](Index begin, Index end) {
      Sums sums;
      for_each_row(problems.matrix(), problems.rows().subspan(begin, end - begin), executor,
                   [&](const auto& stream) {
                     add_row(stream.index(), stream.template dot_as<double>(state_.weights.data()),
                             sums);
                   });
      return sums;
    };
    return executor.sum_chunks(std::ssize(problems.rows()), problems.matrix().estimate_row_work(),
                               sum_chunk);
  }

  void measure_weight_norm(const Executor& executor) {
    const Penalty& penalty = state_.problems.penalty();
    const auto sum_chunk = [&](Index begin, Index end) __attribute__((flatten)) -> P {
      if constexpr (kLanes == 1) {
        if (penalty.is_uniform())
          return P(Vector::Map(state_.weights[begin].data(), end - begin).squaredNorm());
      }
      P sum = P::Zero();
      for (Index column = begin; column < end; ++column) {
        sum += penalty.get_column_weight(column) * convert<double>(state_.weights[column]).square();
      }
      return sum;
    };
    state_.squared_weight_norm =
        executor.sum_chunks(state_.weights.size(), 0.2 * kLanes, sum_chunk);
    for (int lane = 0; lane < kLanes && state_.columns.get_dominant(); ++lane) {
      const Vector weights = state_.columns.get_dominant_weights(lane);
      for (Index index = 0; index < weights.size(); ++index) {
        state_.squared_weight_norm[lane] +=
            penalty.get_column_weight(state_.columns.get_dominant_columns()[index]) *
            weights[index] * weights[index];
      }
    }
    state_.weight_norm_bound = state_.squared_weight_norm.sqrt();
  }

  /// ||w - X' theta / h||, with the product in float64.
  [[nodiscard]] P measure_distance(const Executor& executor) const {
    const Buffer<P> product = state_.recompute_weights(executor);
    P sum = P::Zero();
    for (Index column = 0; column < product.size(); ++column) {
      sum += state_.problems.penalty().get_column_weight(column) *
             (convert<double>(state_.weights[column]) - product[column]).square();
    }
    return sum.sqrt();
  }

  /// Returns the number of passes that it took.
  double certify_lane(int lane, double distance, const Executor& executor) {
    const ProblemSet& problems = state_.problems;
    const Index problem = state_.problem_indices[lane];
    LocalDataTerm term(problems, create_row_state(problems, problem), summaries_[problem].data);
    RowState& rows = term.state();
    for (Index position = 0; position < rows.size(); ++position) {
      const Snapshot& snapshot = snapshots_[rows.rows[position]];
      rows.scores[position] = snapshot.product[lane] + intercept_[lane];
      rows.duals[position] = rows.costs[position] * snapshot.dual[lane];
    }
    if (state_.columns.get_dominant()) return certify_with_refinement(lane, term, executor);
    PrimalDualPair pair = get_pair(lane, distance);
    const DualScaling scaling = compute_dual_scaling(pair.duals, problems.penalty().intercept);
    rows.duals =
        (scaling.positive * rows.duals.max(0.0)) + (scaling.negative * rows.duals.min(0.0));
    rows.score_error = bound_score_error(problems, pair.weight_norm, pair.intercept);
    pair.duals = rows.sum_duals();
    // Scaling balanced the duals to within rounding error, which `certify` allows for.
    if (state_.has_free_intercept()) pair.duals.negative = pair.duals.positive;
    certificates_[lane] = gaps_[lane].certify(term, pair, executor);
    if (!gaps_[lane].is_limited_by_rounding(certificates_[lane])) return 0.0;

    double passes = 0.0;
    certificates_[lane] =
        gaps_[lane].certify_compensated(term, state_.get_model(lane), {}, passes, executor);
    return passes;
  }

  /// In a dominant column, X' theta is far from h w until the duals are corrected for it.
  double certify_with_refinement(int lane, LocalDataTerm& term, const Executor& executor) {
    RowState& rows = term.state();
    rows.curvatures.setZero(rows.duals.size());
    for (Index position = 0; position < rows.size(); ++position) {
      const auto& row = state_.rows[rows.rows[position]];
      rows.curvatures[position] =
          compute_refinement_curvature(rows.loss, row.dual[lane], rows.targets[position],
                                       rows.costs[position], state_.typical_squared_norm);
    }
    const auto solve = [&](const Vector& residual) {
      const DominantColumns& dominant = *state_.columns.get_dominant();
      return dominant.solve_hessian(dominant.sum_hessian(rows.rows, rows.curvatures),
                                    state_.problems.penalty().intercept, residual);
    };
    double passes = 0.0;
    certificates_[lane] =
        gaps_[lane].certify_compensated(term, state_.get_model(lane), solve, passes, executor);
    return passes;
  }

  DualState<kLanes>& state_;
  std::span<const ProblemSummary> summaries_;
  std::vector<DualityGap> gaps_;
  Buffer<Snapshot> snapshots_;
  P intercept_ = P::Zero();
  P positive_sum_ = P::Zero();
  P negative_sum_ = P::Zero();
  P scaling_distance_ = P::Zero();
  P previous_dual_sum_ = P::Zero();
  P curvature_ = P::Ones();
  P score_change_ = P::Zero();
  std::array<Certificate, kLanes> certificates_{};
  /// An estimate is certified only once it is below this fraction of the target gap.
  double target_fraction_ = 1.0;
  bool is_certified_ = false;
};

}  // namespace swiftmargin::dual_ascent

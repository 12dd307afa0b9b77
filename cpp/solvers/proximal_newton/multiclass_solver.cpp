#include "solvers/proximal_newton/multiclass_solver.hpp"

#include "solvers/proximal_newton/multiclass_hessian.hpp"
#include "solvers/proximal_newton/subproblem.hpp"

namespace swiftmargin::proximal_newton {
namespace {

using multiclass::RowValues;

/// A round adds as many violating weights as the support has, and at least this count and fraction.
constexpr double kMinAddedCount = 200.0;
constexpr double kMinAddedFraction = 0.02;

/// A round ends after this many Newton steps, or once its violations have fallen by this factor.
constexpr int kMaxSteps = 8;
constexpr double kViolationFactor = 0.03;

constexpr double kSubproblemError = 0.03;
constexpr double kSufficientDecrease = 0.01;
constexpr int kMaxBacktracks = 60;
constexpr double kMinObjectiveDecrease = 1e-9;

/// The weights that one round may change, followed by the free intercepts.
struct ClassWorkingSet {
  CompactMatrix columns;
  std::vector<ClassCoordinate> coordinates{};
  std::vector<Index> model_indices{};
  std::vector<double> penalties{};  ///< The h of each weight.
};

class MulticlassSolver final : public PenalizedSolver {
 public:
  MulticlassSolver(const multiclass::SolverInput& input, const Executor& executor)
      : problem_(input.problem),
        solutions_(input.solutions),
        criteria_(input.criteria),
        term_(problem_, problem_.rows),
        gap_(problem_.summary, input.criteria.tol),
        random_(input.seed),
        model_(input.start == StartKind::kCold ? problem_.create_constant_model()
                                               : problem_.load_model(solutions_)),
        residual_(model_.size()) {
    if (input.start == StartKind::kCold) return;
    term_.set_model(model_, Precision::kFloat64, executor);
    passes_ += 1.0;
    const double objective =
        term_.update_probabilities(executor).loss + problem_.compute_penalty(model_);
    if (!(objective < problem_.summary.constant.objective))
      model_ = problem_.create_constant_model();
  }

  /// The first call only evaluates the start.
  Progress advance(const Executor& executor) override {
    const Certificate previous = certificate_;
    if (std::isfinite(previous.objective))
      solve_working_set(create_working_set(select_weights(), executor), executor);
    evaluate(executor);
    const bool is_stalled =
        certificate_.objective > (1.0 - kMinObjectiveDecrease) * previous.objective &&
        certificate_.relative_gap > 0.5 * previous.relative_gap;
    if (is_stalled && !gap_.is_sufficient(certificate_)) refine_duals(executor);
    return report_progress();
  }

  Progress evaluate(const Executor& executor) override {
    recompute_scores(Precision::kFloat64, executor);
    problem_.differentiate_penalty(model_, residual_);
    term_.add_gradient(residual_, executor);
    passes_ += 1.0;
    certificate_ = multiclass::certify(gap_, problem_, model_,
                                       term_.sum_certificate_terms(executor), residual_);
    if (certificate_.meets_target && gap_.is_limited_by_rounding(certificate_)) {
      recompute_scores(Precision::kCompensated, executor);
      certificate_ = multiclass::certify_compensated(gap_, term_, model_, {}, passes_, executor);
    }
    if (model_.head(model_.size() - problem_.class_count()).isZero(0.0))
      certificate_.weight_scale = 0.0;
    return report_progress();
  }

  [[nodiscard]] StallRule get_stall_rule() const override {
    return {.window = 8.0, .min_objective_decrease = kMinObjectiveDecrease};
  }

  [[nodiscard]] const Certificate& get_certificate(Index /*index*/) const override {
    return certificate_;
  }

  void store_solutions(const Executor& /*executor*/) const override {
    problem_.store_model(model_, solutions_);
    problem_.store_duals(term_.probabilities(), solutions_);
  }

 private:
  [[nodiscard]] Progress report_progress() const {
    return {.method = "proximal_newton",
            .passes = passes_,
            .objective = certificate_.objective,
            .error = certificate_.relative_gap,
            .is_exact = true,
            .meets_target = certificate_.meets_target,
            .is_checkpoint = true};
  }

  void recompute_scores(Precision precision, const Executor& executor) {
    term_.set_model(model_, precision, executor);
    term_.optimize_intercepts(model_, executor);
    term_.update_probabilities(executor);
    passes_ += 1.0;
  }

  /// The model indices of the support and of the zeros that most violate optimality, increasing.
  [[nodiscard]] std::vector<Index> select_weights() const {
    std::vector<Index> selected;
    std::vector<std::pair<double, Index>> violations;
    for (Index column = 0; column <= problem_.column_count(); ++column) {
      const double scale = std::sqrt(problem_.penalties[column]);
      for (Index label = 0; label < problem_.class_count() && scale > 0.0; ++label) {
        const Index index = (column * problem_.class_count()) + label;
        if (model_[index] != 0.0) {
          selected.push_back(index);
        } else if (std::abs(residual_[index]) > scale * problem_.summary.penalty.l1_ratio) {
          violations.emplace_back(-std::abs(residual_[index]) / scale, index);
        }
      }
    }
    const auto count = static_cast<double>(violations.size());
    const auto added =
        static_cast<Index>(std::min(count, std::max({kMinAddedCount, kMinAddedFraction * count,
                                                     static_cast<double>(selected.size())})));
    std::ranges::nth_element(violations, violations.begin() + added);
    for (Index rank = 0; rank < added; ++rank) selected.push_back(violations[rank].second);
    std::ranges::sort(selected);
    return selected;
  }

  [[nodiscard]] ClassWorkingSet create_working_set(std::vector<Index> weight_indices,
                                                   const Executor& executor) {
    const Index count = problem_.class_count();
    ClassWorkingSet set{CompactMatrix(problem_.matrix().is_dense(), problem_.rows.size())};
    set.model_indices = std::move(weight_indices);
    for (const Index index : set.model_indices)
      set.penalties.push_back(problem_.penalties[index / count]);
    for (Index label = 0; label < count && problem_.intercept().is_free(); ++label)
      set.model_indices.push_back(model_.size() - count + label);
    std::vector<Index> columns;
    for (const Index index : set.model_indices) {
      if (columns.empty() || columns.back() != index / count) columns.push_back(index / count);
      set.coordinates.push_back({std::ssize(columns) - 1, index % count});
    }
    const bool has_ones = !columns.empty() && columns.back() == problem_.column_count();
    if (has_ones) columns.pop_back();
    if (!columns.empty())
      set.columns.append_transposed(problem_.matrix(), problem_.rows.indices, columns, executor);
    if (has_ones) set.columns.append_ones();
    passes_ += 1.0;
    return set;
  }

  /// Certifies with the duals of the model after Newton steps on its support. In a column of large
  /// values, the duals of a float64 model are far from feasible.
  void refine_duals(const Executor& executor) {
    std::vector<Index> support = select_weights();
    std::erase_if(support, [&](Index index) { return model_[index] == 0.0; });
    const ClassWorkingSet set = create_working_set(std::move(support), executor);
    term_.set_model(model_, Precision::kCompensated, executor);
    term_.update_probabilities(executor);
    MulticlassHessian hessian(set.columns, set.coordinates, std::ssize(set.penalties),
                              problem_.rows, term_.probabilities(), executor);
    const auto solve_on_support =
        hessian.create_solver({set.penalties, {}, problem_.summary.penalty.l1_ratio}, executor);
    passes_ += 2.0;
    if (!solve_on_support) return;
    const auto solve = [&](const Vector& rhs) {
      Vector solution = Vector::Zero(rhs.size());
      solution(set.model_indices) = solve_on_support(rhs(set.model_indices));
      return solution;
    };
    const Certificate refined =
        multiclass::certify_compensated(gap_, term_, model_, solve, passes_, executor);
    if (refined.relative_gap < certificate_.relative_gap) certificate_ = refined;
  }

  /// Replaces `values` by their probabilities, and returns the loss.
  double convert_scores(RowValues& values, const Executor& executor) const {
    const multiclass::LabeledRows& rows = problem_.rows;
    const auto sum_chunk = [&](Index begin, Index end) {
      double loss = 0.0;
      for (Index position = begin; position < end; ++position)
        loss += rows.costs[position] *
                problem_.loss.differentiate(values.col(position), rows.labels[position]);
      return loss;
    };
    return executor.sum_chunks(rows.size(), multiclass::estimate_loss_work(values.rows()),
                               sum_chunk);
  }

  void solve_working_set(const ClassWorkingSet& set, const Executor& executor) {
    const Index size = std::ssize(set.penalties);
    const Penalty penalty{set.penalties, {}, problem_.summary.penalty.l1_ratio};
    const auto compute_penalty = [&](const Vector& point) {
      Vector weights = Vector::Zero(size + 1);
      weights.head(size) = point.head(size);
      return penalty.compute_value(as_span(weights));
    };
    Vector point = model_(set.model_indices);
    RowValues scores = term_.scores();
    RowValues probabilities = term_.probabilities();
    double objective = certificate_.objective;
    double tolerance = 0.0;
    for (int iteration = 0; iteration < kMaxSteps && size > 0; ++iteration) {
      MulticlassHessian hessian(set.columns, set.coordinates, size, problem_.rows, probabilities,
                                executor);
      double violation = 0.0;
      for (Index index = 0; index < size; ++index)
        violation = std::max(violation, compute_violation(penalty, index, point[index],
                                                          hessian.get_gradient()[index]));
      if (iteration == 0) tolerance = kViolationFactor * violation;
      if (violation <= tolerance) break;

      const Vector weights = point.head(size);
      Subproblem subproblem(hessian, penalty, weights, hessian.get_gradient().head(size));
      subproblem.minimize(
          {0.3 * tolerance, kSubproblemError, 1e7 + (30.0 * problem_.estimate_pass_work())},
          random_, executor);
      passes_ += hessian.entries_read / std::max(problem_.summary.data.entry_count, 1.0);
      Vector step = subproblem.get_step();
      double slope = hessian.complete_step(step);
      slope += compute_penalty(point + step) - compute_penalty(point);

      // Near the optimum, the decrease is below the rounding error of the objective.
      const double max_objective =
          objective * (1.0 + bound_sum_error(std::sqrt(term_.get_row_count())));
      const RowValues changes = hessian.get_score_changes().transpose();
      double step_size = 1.0;
      int backtrack_count = 0;
      for (; backtrack_count < kMaxBacktracks; ++backtrack_count) {
        probabilities = scores + (step_size * changes);
        objective =
            convert_scores(probabilities, executor) + compute_penalty(point + (step_size * step));
        if (objective <= max_objective + (kSufficientDecrease * step_size * std::min(slope, 0.0)))
          break;
        step_size *= backtrack_count < 4 ? 0.5 : 0.1;
      }
      if (backtrack_count == kMaxBacktracks) break;
      point += step_size * step;
      scores += step_size * changes;
      if (passes_ >= criteria_.max_passes ||
          criteria_.get_elapsed_seconds() >= criteria_.max_seconds)
        break;
    }
    model_(set.model_indices) = point;
    // The loss is invariant to a common shift of the intercepts, so steps can drift along it.
    auto intercepts = model_.tail(problem_.class_count()).array();
    if (problem_.intercept().is_free()) intercepts -= intercepts.mean();
  }

  const multiclass::LocalProblem& problem_;
  const Solutions& solutions_;
  StoppingCriteria criteria_;
  multiclass::LocalDataTerm term_;
  DualityGap gap_;
  Random random_;
  Vector model_;
  Vector residual_;  ///< The gradient without the L1 term, at the last evaluation.
  Certificate certificate_;
  double passes_ = 0.0;
};

}  // namespace

std::unique_ptr<PenalizedSolver> create_multiclass_solver(const multiclass::SolverInput& input,
                                                          const Executor& executor) {
  return std::make_unique<MulticlassSolver>(input, executor);
}

}  // namespace swiftmargin::proximal_newton

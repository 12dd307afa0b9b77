#include "solvers/newton/multiclass_solver.hpp"

#include <optional>
#include <utility>

#include "base/random.hpp"
#include "solvers/conjugate_gradients.hpp"
#include "solvers/envelope_schedule.hpp"
#include "solvers/newton/multiclass_preconditioner.hpp"
#include "solvers/newton/work_counter.hpp"

namespace swiftmargin::newton {
namespace {

using multiclass::LabeledRows;
using multiclass::LocalDataTerm;
using multiclass::LocalProblem;
using multiclass::Problem;

/// A step that gains less than this fraction of the target gap shows that the model has converged.
constexpr double kNegligibleDecrement = 1e-3;

/// A preconditioner that takes less work is rebuilt at every step.
constexpr double kNegligibleWork = 3e6;

/// The work of an iteration of conjugate gradients for each weight, beside its passes.
constexpr double kVectorWork = 10.0;

/// The augmented Lagrangian method takes about this many times as long as a smooth problem.
constexpr double kEnvelopeWorkFactor = 4.0;

/// The passes of a fit that a diagonal preconditions.
constexpr double kTypicalPassCount = 150.0;

/// A factorization serves conjugate gradients until they have cost this many times as much.
constexpr double kGramReuseFactor = 2.0;

constexpr double kSampleFraction = 0.125;
constexpr double kMinSampledClassSize = 50.0;

/// Newton steps on the rows of a problem, or on a sample of them.
class MulticlassIteration {
 public:
  MulticlassIteration(multiclass::DataTerm& data_term, const Vector& shift, WorkCounter& counter)
      : term(data_term),
        model(term.problem().create_constant_model()),
        shift_(shift),
        counter_(counter) {}

  void count_passes(double pass_count, double product_count = 1.0) {
    const Problem& problem = term.problem();
    counter_.add_visits(pass_count * term.get_row_count(), problem.summary.data,
                        product_count * problem.estimate_pass_work());
  }

  /// Sets the probabilities and the objective from the scores.
  void update_objective(const Executor& executor) {
    sums = term.update_probabilities(executor);
    penalty = term.problem().compute_penalty(model);
    objective = sums.envelope.loss + penalty;
  }

  void update_gradient(const Executor& executor) {
    update_objective(executor);
    gradient.resize(model.size());
    term.problem().differentiate_penalty(model, gradient);
    term.add_gradient(gradient, executor);
    count_passes(1.0);
    diagonal_.reset();
  }

  LineSearchResult move_along(const Vector& direction, const Executor& executor) {
    count_passes(1.0);
    if (!direction.allFinite()) return {};
    const Problem& problem = term.problem();
    const LineDerivatives penalty_terms{
        .first = problem.compute_inner_product(direction, model),
        .second = problem.compute_inner_product(direction, direction)};
    const LineSearchResult result = term.move_along(direction, penalty_terms, objective, executor);
    if (result.step_size > 0.0) model += result.step_size * direction;
    return result;
  }

  /// Starts from the constant model, and moves toward `start` or the solution on a sample of
  /// `local_term`, which is `term` or null.
  void initialize(const std::optional<Vector>& start, const LocalDataTerm* local_term,
                  const Executor& executor) {
    term.set_model(model, Precision::kFloat64, executor);
    update_objective(executor);
    const bool is_warm = start && move_along(*start - model, executor).step_size > 0.5;
    if (!is_warm && local_term != nullptr && term.problem().is_smooth())
      start_from_sample(*local_term, executor);
    update_gradient(executor);
  }

  /// Returns the Newton decrement.
  double take_step(double tolerance, const Executor& executor) {
    const double decrement = move_along(-solve(gradient, tolerance, executor), executor).decrement;
    update_gradient(executor);
    return decrement;
  }

  /// About H^-1 rhs, among the models whose columns sum to zero.
  Vector solve(Vector rhs, double tolerance, const Executor& executor) {
    const Problem& problem = term.problem();
    const double gram_work = ClassGramPreconditioner::estimate_work(problem);
    if (gram_work < kNegligibleWork ||
        iterative_work_ >= (gram_ ? kGramReuseFactor : 0.5) * gram_work) {
      gram_.emplace(term, shift_, executor);
      count_passes(1.0);
      iterative_work_ = 0.0;
    } else if (!gram_ && !diagonal_) {
      diagonal_.emplace(term, executor);
      count_passes(2.0);
    }
    const auto project = [&](Vector& vector) {
      auto values = problem.as_matrix(vector);
      for (auto column : values.colwise()) column -= column.mean();
      if (!problem.intercept().is_fitted) values.rightCols(1).setZero();
    };
    const auto multiply = [&](const Vector& vector, Vector& product) {
      product.resize(vector.size());
      problem.differentiate_penalty(vector, product);
      term.add_hessian_product(vector, product, executor);
      add_intercept_damping(vector, product);
      count_passes(term.get_hessian_fraction(), 2.0);
      counter_.add_work(kVectorWork * static_cast<double>(vector.size()));
    };
    const auto precondition = [&](const Vector& vector, Vector& result) {
      result = vector;
      project(result);
      gram_ ? gram_->apply(problem.as_matrix(result)) : diagonal_->apply(problem.as_matrix(result));
      project(result);
    };
    const double initial_work = counter_.get_work();
    project(rhs);
    Vector solution = solve_conjugate_gradients(multiply, precondition, rhs, tolerance, [&] {
      return counter_.get_work() - initial_work >
                 std::max(kGramReuseFactor * gram_work, kNegligibleWork) ||
             counter_.has_reached_limit();
    });
    iterative_work_ += counter_.get_work() - initial_work;
    return solution;
  }

  multiclass::DataTerm& term;
  Vector model;
  Vector gradient;
  multiclass::LossSums sums;
  double intercept_damping = 0.0;  ///< See RowEnvelopes.
  double penalty = 0.0;
  double objective = 0.0;  ///< Under the envelope, if there is one.

 private:
  /// Damps the scores of the row `shift_`, as the Gram preconditioner does.
  void add_intercept_damping(const Vector& vector, Vector& product) const {
    if (intercept_damping == 0.0) return;
    const Problem& problem = term.problem();
    Eigen::ArrayXd scores = vector.tail(problem.class_count());
    for (Index column = 0; column < shift_.size(); ++column)
      scores += shift_[column] * problem.as_matrix(vector).col(column);
    scores *= intercept_damping;
    product.tail(scores.size()) += scores.matrix();
    for (Index column = 0; column < shift_.size(); ++column)
      problem.as_matrix(product).col(column) += shift_[column] * scores;
  }

  /// Moves toward the solution on a sample, if there are enough rows for that to save work.
  void start_from_sample(const LocalDataTerm& local_term, const Executor& executor) {
    const LocalProblem& problem = local_term.problem();
    const LabeledRows& rows = local_term.rows();
    if (kSampleFraction * static_cast<double>(rows.size()) <
        std::max(kMinSampledClassSize * 2.0 * static_cast<double>(problem.class_count()),
                 2.0 * static_cast<double>(problem.column_count()))) {
      return;
    }
    std::vector<double> class_sizes(problem.class_count());
    for (const Index label : rows.labels) ++class_sizes[label];
    LabeledRows sample;
    Random random(rows.size());
    for (Index position = 0; position < rows.size(); ++position) {
      const Index label = rows.labels[position];
      const double probability =
          std::clamp(kMinSampledClassSize / class_sizes[label], kSampleFraction, 1.0);
      if (0x1p-53 * static_cast<double>(random.draw_bits() >> 11U) >= probability) continue;
      // With its costs scaled up in full, the sample would be overfitted, and a worse start.
      sample.append(rows.indices[position], label,
                    rows.costs[position] * kSampleFraction / probability);
    }
    LocalDataTerm sample_term(problem, sample);
    MulticlassIteration iteration(sample_term, shift_, counter_);
    iteration.initialize(std::nullopt, &sample_term, executor);
    for (int step = 0; step < 10 && !counter_.has_reached_limit(); ++step) {
      if (!(iteration.take_step(0.1, executor) > 0.01 * iteration.objective)) break;
    }
    iterative_work_ = iteration.gram_ ? std::numeric_limits<double>::max() : 0.0;
    update_objective(executor);
    move_along(iteration.model - model, executor);
  }

  const Vector& shift_;
  WorkCounter& counter_;
  std::optional<ClassDiagonalPreconditioner> diagonal_;
  std::optional<ClassGramPreconditioner> gram_;
  double iterative_work_ = 0.0;  ///< Since the last factorization.
};

class MulticlassSolver final : public PenalizedSolver {
 public:
  MulticlassSolver(const multiclass::SolverInput& input, const Executor& executor)
      : local_term_(std::make_unique<LocalDataTerm>(input.problem, input.problem.rows)),
        problem_(input.problem),
        solutions_(input.solutions),
        gap_(problem_.summary, input.criteria.tol),
        counter_(input.criteria, problem_.summary.data.row_count, input.initial_passes),
        shift_(ClassGramPreconditioner::choose_shift(input.problem, executor)),
        iteration_(*local_term_, shift_, counter_) {
    if (const auto envelope = schedule_.get_initial_envelope())
      iteration_.intercept_damping = local_term_->set_envelope(*envelope);
    std::optional<Vector> start;
    if (input.start != StartKind::kCold) start = problem_.load_model(solutions_);
    iteration_.initialize(start, local_term_.get(), executor);
  }

  MulticlassSolver(multiclass::DataTerm& term, const Solutions& solutions,
                   const StoppingCriteria& criteria, const Executor& executor)
      : problem_(term.problem()),
        solutions_(solutions),
        gap_(problem_.summary, criteria.tol),
        counter_(criteria, problem_.summary.data.row_count, 0.0),
        iteration_(term, shift_, counter_) {
    iteration_.initialize(std::nullopt, nullptr, executor);
  }

  Progress advance(const Executor& executor) override {
    if (!problem_.is_smooth()) update_envelope(executor);
    const double previous_gap = estimate_gap().computed_gap;
    last_decrement_ = iteration_.take_step(has_small_decrement_ ? 0.01 : 0.1, executor);
    certificate_ = estimate_gap();
    const double gap = certificate_.computed_gap;
    const double target = gap_.compute_target(certificate_.objective);
    has_small_decrement_ = last_decrement_ <= target;
    if (gap <= target) return evaluate(executor);
    if (last_decrement_ <= kNegligibleDecrement * target && !(gap < 0.25 * previous_gap) &&
        certificate_.row_gap <= target && local_term_) {
      // The model has converged, but the duals that its scores give do not prove that.
      certify_compensated(executor);
      return report_certified();
    }
    return report_progress(false);
  }

  Progress evaluate(const Executor& executor) override {
    recompute_scores(Precision::kFloat64, executor);
    if (problem_.is_smooth()) {
      certificate_ =
          multiclass::certify(gap_, problem_, iteration_.model,
                              iteration_.term.sum_certificate_terms(executor), iteration_.gradient);
    } else {
      Vector workspace(problem_.model_size());
      certificate_ = multiclass::certify_duals(gap_, *local_term_, iteration_.model,
                                               local_term_->probabilities(), workspace, executor);
      iteration_.count_passes(1.0);
    }
    if (local_term_ && gap_.is_limited_by_rounding(certificate_)) certify_compensated(executor);
    return report_certified();
  }

  [[nodiscard]] StallRule get_stall_rule() const override {
    return {.window = problem_.is_smooth() ? 12.0 : 120.0, .min_objective_decrease = 1e-12};
  }

  [[nodiscard]] const Certificate& get_certificate(Index /*index*/) const override {
    return certificate_;
  }

  void store_solutions(const Executor& /*executor*/) const override {
    problem_.store_model(best_model_, solutions_);
    if (local_term_) local_term_->problem().store_duals(local_term_->probabilities(), solutions_);
  }

 private:
  /// At the duals of the scores, without rounding error or the constraint of free intercepts.
  [[nodiscard]] Certificate estimate_gap() const {
    const double objective = iteration_.sums.loss + iteration_.penalty;
    const double row_gap = std::max(iteration_.sums.fenchel_young_gap, 0.0);
    const double gap =
        row_gap + (0.5 * std::pow(problem_.compute_dual_norm(iteration_.gradient), 2));
    return {.objective = objective,
            .relative_gap = std::fmin(gap / objective, 1.0),
            .computed_gap = gap,
            .row_gap = row_gap};
  }

  void update_envelope(const Executor& executor) {
    const Certificate estimate = estimate_gap();
    const EnvelopeState state{
        .duals = {.positive = iteration_.sums.dual_magnitude},
        .curvatures = {},
        .sums = iteration_.sums.envelope,
        .objective = iteration_.objective,
        .suboptimality = std::max(estimate.computed_gap - estimate.row_gap,
                                  std::min(last_decrement_, iteration_.objective))};
    const auto envelope =
        schedule_.update(state, estimate, gap_.compute_target(estimate.objective), last_decrement_);
    if (!envelope) return;
    iteration_.intercept_damping = local_term_->set_envelope(*envelope);
    // After a restart, the scores still hold the rounding error of earlier, far larger models.
    envelope->is_centered ? iteration_.update_gradient(executor)
                          : recompute_scores(Precision::kFloat64, executor);
  }

  void recompute_scores(Precision precision, const Executor& executor) {
    iteration_.term.set_model(iteration_.model, precision, executor);
    iteration_.count_passes(1.0);
    if (problem_.is_smooth()) iteration_.term.optimize_intercepts(iteration_.model, executor);
    iteration_.update_gradient(executor);
  }

  void certify_compensated(const Executor& executor) {
    recompute_scores(Precision::kCompensated, executor);
    const auto solve = [&](const Vector& rhs) { return iteration_.solve(rhs, 1e-4, executor); };
    double passes = 0.0;
    certificate_ = multiclass::certify_compensated(gap_, *local_term_, iteration_.model, solve,
                                                   passes, executor);
    iteration_.count_passes(passes);
  }

  /// At the limit of float64, a later model may have a weaker certificate than an earlier one.
  Progress report_certified() {
    if (certificate_.relative_gap <= best_.relative_gap || gap_.is_sufficient(certificate_)) {
      best_ = certificate_;
      best_model_ = iteration_.model;
    }
    certificate_ = best_;
    return report_progress(true);
  }

  [[nodiscard]] Progress report_progress(bool is_exact) const {
    return {.method = "newton",
            .passes = counter_.get_passes(),
            .objective = certificate_.objective,
            .error = certificate_.relative_gap,
            .is_exact = is_exact,
            .meets_target = certificate_.meets_target,
            .is_checkpoint = true};
  }

  std::unique_ptr<LocalDataTerm> local_term_;  ///< Null if the data term is borrowed.
  const Problem& problem_;
  const Solutions& solutions_;
  DualityGap gap_;
  WorkCounter counter_;
  Vector shift_;
  MulticlassIteration iteration_;
  Certificate certificate_;
  Certificate best_;
  Vector best_model_;
  EnvelopeSchedule schedule_{problem_.summary};
  double last_decrement_ = std::numeric_limits<double>::infinity();
  bool has_small_decrement_ = false;
};

double estimate_work(const LocalProblem& problem) {
  const auto model_size = static_cast<double>(problem.class_count() * problem.column_count());
  const double loss_work =
      problem.summary.data.row_count * multiclass::estimate_loss_work(problem.class_count());
  // Under a strong penalty, the Hessian of a smooth loss is nearly the identity.
  const DataSummary& data = problem.summary.data;
  const double mean_curvature = data.weighted_squared_norm_sum / data.row_count;
  const double pass_count = problem.is_smooth()
                                ? std::min(15.0 + (200.0 * mean_curvature), kTypicalPassCount)
                                : kTypicalPassCount;
  const double iterative_work = pass_count * (problem.estimate_pass_work() + (5.0 * model_size));
  return (problem.is_smooth() ? 1.0 : kEnvelopeWorkFactor) *
         std::min(iterative_work, (50.0 * (problem.estimate_pass_work() + loss_work)) +
                                      (2.0 * ClassGramPreconditioner::estimate_work(problem)));
}

std::unique_ptr<PenalizedSolver> create_solver(const multiclass::SolverInput& input,
                                               const Executor& executor) {
  return std::make_unique<MulticlassSolver>(input, executor);
}

}  // namespace

const multiclass::SolverFactory kMulticlassFactory{&estimate_work, &create_solver};

std::unique_ptr<PenalizedSolver> create_multiclass_solver(multiclass::DataTerm& term,
                                                          const Solutions& solutions,
                                                          const StoppingCriteria& criteria,
                                                          const Executor& executor) {
  return std::make_unique<MulticlassSolver>(term, solutions, criteria, executor);
}

}  // namespace swiftmargin::newton

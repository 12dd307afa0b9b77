#include "solvers/dual_ascent/multiclass_solver.hpp"

#include <array>
#include <utility>

#include "matrix/sequential_pass.hpp"
#include "matrix/shuffle.hpp"
#include "solvers/dual_ascent/multiclass_momentum.hpp"

namespace swiftmargin::dual_ascent {
namespace {

using multiclass::LocalProblem;
using multiclass::RowValues;

/// The rate of convergence is measured over this many epochs.
constexpr Index kRateWindow = 4;

/// A row is shrunk if its slack exceeds the last epoch's largest violation times this factor.
constexpr double kShrinkingFactor = 0.7;

/// While rows are shrunk, a gap check reconsiders them after at most this many passes.
constexpr double kMaxUncheckedPasses = 50.0;

/// Level k of `revisit_slow_rows` keeps the fraction kSlowRowFractions[k] of the rows with the
/// largest gains, if they account for over kMinSlowRowsGain of the total gain. Each level takes
/// kRevisitFraction times as many steps as an epoch.
constexpr std::array kSlowRowFractions{0.08, 0.2};
constexpr double kMinSlowRowsGain = 0.6;
constexpr double kRevisitFraction = 0.3;

double estimate_epoch_work(const LocalProblem& problem) {
  const auto row_count = static_cast<double>(problem.rows.size());
  const double entry_count = row_count * problem.matrix().get_entries_per_row();
  const double product_work =
      problem.matrix().is_dense()
          ? (1.2 * problem.estimate_pass_work()) + (0.5 * entry_count)
          : entry_count * (4.0 + (0.4 * static_cast<double>(problem.class_count())));
  return product_work +
         (row_count * (400.0 + (3.0 * multiclass::estimate_loss_work(problem.class_count()))));
}

/// Keeps W = X' theta / h current, until ProximalMomentum starts. The intercepts follow DualState's
/// augmented Lagrangian.
class BlockAscentSolver final : public PenalizedSolver {
 public:
  BlockAscentSolver(const multiclass::SolverInput& input, const Executor& executor)
      : problem_(input.problem),
        rows_(problem_.rows),
        solutions_(input.solutions),
        term_(problem_, rows_),
        gap_(problem_.summary, input.criteria.tol),
        positions_(problem_.matrix().n_rows),
        active_rows_(rows_.indices),
        q_(RowValues::Zero(problem_.class_count(), rows_.size())),
        storage_(2 * q_.rows() * (problem_.column_count() + 1)),
        model_(storage_.data(), storage_.size() / 2),
        residual_(storage_.data() + model_.size(), model_.size()),
        dual_sum_(Eigen::ArrayXd::Zero(problem_.class_count())),
        augmentation_weight_(problem_.inverse_penalties[problem_.column_count()]),
        random_(input.seed) {
    progress_.method = "dual";
    double mean_squared_norm = 0.0;
    for (Index position = 0; position < rows_.size(); ++position) {
      const Index row = rows_.indices[position];
      positions_[row] = position;
      q_(rows_.labels[position], position) = 1.0;
      mean_squared_norm += problem_.get_squared_row_norm(row) / static_cast<double>(rows_.size());
    }
    if (problem_.intercept().is_free()) {
      augmentation_weight_ =
          std::max(0.05 * mean_squared_norm,
                   static_cast<double>(problem_.class_count()) / problem_.class_costs.sum());
      intercepts() = problem_.constant_intercepts;
    }
    if (input.start != StartKind::kCold && !solutions_.duals.empty()) load_warm_start(executor);
  }

  Progress advance(const Executor& executor) override {
    update_momentum();
    const double previous_passes = epoch_passes_;
    const GapSums sums = run_epoch(executor);
    revisit_slow_rows(executor);
    const double proximal_gap = momentum_.compute_gap(problem_, model_);
    const double gap = sums.fenchel_young_gap + proximal_gap;
    progress_.objective = sums.loss + problem_.compute_penalty(model_);
    progress_.error = gap / progress_.objective;
    progress_.is_exact = false;
    progress_.is_checkpoint = errors_.empty() || std::floor(epoch_passes_ / kRateWindow) >
                                                     std::floor(previous_passes / kRateWindow);
    errors_.push_back(progress_.error);
    gaps_.push_back(gap);
    proximal_fraction_ = proximal_gap / gap;

    // `sums` overestimates the gap: each row's term is evaluated just before its step reduces it.
    const double ratio = errors_.size() > 1 ? errors_.back() / errors_[errors_.size() - 2] : 1.0;
    const double predicted_gap =
        std::fmin(std::pow(ratio, 0.7), 0.65) * sums.fenchel_young_gap + proximal_gap;
    const double target = gap_.compute_target(progress_.objective);
    if (predicted_gap * gap_correction_ <= target &&
        (progress_.passes >= next_check_ || gap <= 0.01 * target)) {
      evaluate(executor);
      gap_correction_ = std::clamp(certificate_.computed_gap / predicted_gap, 1.0, 1e3);
      next_check_ = progress_.passes + (0.25 * epoch_passes_);
    } else if (std::ssize(active_rows_) < rows_.size() &&
               progress_.passes > last_check_ + kMaxUncheckedPasses) {
      evaluate(executor);
    }
    estimate_remaining_work();
    return progress_;
  }

  Progress evaluate(const Executor& executor) override {
    const Eigen::ArrayXd multipliers = intercepts();
    term_.set_model(model_, Precision::kFloat64, executor);
    if (problem_.is_smooth()) term_.optimize_intercepts(model_, executor);
    certificate_ = multiclass::certify_duals(gap_, term_, model_, q_, residual_, executor);
    if (std::ssize(active_rows_) < rows_.size() && !gap_.is_sufficient(certificate_))
      restore_rows();
    certified_intercepts_ = intercepts();
    intercepts() = multipliers;
    last_check_ = progress_.passes += 2.0;
    progress_.objective = certificate_.objective;
    progress_.error = certificate_.relative_gap;
    progress_.meets_target = certificate_.meets_target;
    progress_.is_exact = true;
    return progress_;
  }

  [[nodiscard]] StallRule get_stall_rule() const override {
    return {.window = 25.0, .min_objective_decrease = 0.5};
  }

  [[nodiscard]] const Certificate& get_certificate(Index /*index*/) const override {
    return certificate_;
  }

  void store_solutions(const Executor& /*executor*/) const override {
    problem_.store_model(model_, solutions_);
    for (Index label = 0; label < q_.rows(); ++label)
      solutions_.intercepts[problem_.classes[label]] = certified_intercepts_[label];
    problem_.store_duals(q_, solutions_);
  }

 private:
  using Recorder = std::function<void(Index, double, const VectorLoss::DualStep&)>;

  [[nodiscard]] Eigen::Map<Eigen::ArrayXd> intercepts() {
    return {&model_[model_.size() - q_.rows()], q_.rows()};
  }

  /// Takes a dual step on each row of `order`, and passes it to `record(row, cost, step)`.
  void take_steps(RowIndices order, const Recorder& record, const Executor& executor) {
    const double weight_scale = momentum_.get_weight_scale();
    Eigen::ArrayXd workspace(q_.rows());
    const auto take_step = [&](Index row, VectorLoss::Output values) {
      const Index position = positions_[row];
      const double cost = rows_.costs[position];
      const double squared_norm =
          (weight_scale * problem_.problems.squared_norms()[row]) + augmentation_weight_;
      values += intercepts();
      const auto step = problem_.loss.take_dual_step(
          values, rows_.labels[position], q_.col(position), cost * squared_norm, workspace);
      record(row, cost, step);
      gains_[position] = 0.0;
      if (step.slack > 0.0) return false;
      values *= cost;
      gains_[position] = squared_norm * values.square().sum();
      intercepts() += augmentation_weight_ * values;
      dual_sum_ += values;
      values *= weight_scale;
      return true;
    };
    const double* const column_scales =
        problem_.problems.penalty().is_uniform() ? nullptr : problem_.inverse_penalties.data();
    const bool allows_float32 = problem_.allows_float32() && problem_.is_smooth() &&
                                gap_.get_tol() >= 1e-6 && weight_scale > 0.02;
    run_sequential_pass(problem_.problems.data(), order,
                        {q_.rows(), model_.data(), column_scales, take_step, allows_float32},
                        executor);
    const double passes = static_cast<double>(order.size()) / static_cast<double>(rows_.size());
    progress_.passes += passes;
    epoch_passes_ += passes;
  }

  /// Returns the total loss and Fenchel-Young gap, with each row evaluated just before its step.
  GapSums run_epoch(const Executor& executor) {
    if (problem_.intercept().is_free()) intercepts() += augmentation_weight_ * dual_sum_;
    GapSums sums;
    double max_violation = 0.0;
    std::vector<bool> is_shrunk(problem_.matrix().n_rows);
    const Recorder record = [&](Index row, double cost, const VectorLoss::DualStep& step) {
      is_shrunk[row] = step.slack > shrinking_threshold_;
      (is_shrunk[row] ? inactive_loss_ : sums.loss) += cost * step.loss;
      sums.fenchel_young_gap += cost * step.gap;
      max_violation = std::max(max_violation, -step.slack);
    };
    visit_shuffled(problem_.matrix(), active_rows_, random_,
                   [&](RowIndices order) { take_steps(order, record, executor); });
    std::erase_if(active_rows_, [&](Index row) { return is_shrunk[row]; });
    shrinking_threshold_ = kShrinkingFactor * max_violation;
    sums.loss += inactive_loss_;
    return sums;
  }

  /// Coordinate ascent converges slowly on near-duplicate rows, which then dominate the gap. Runs
  /// extra sweeps over nested subsets of rows, while each accounts for most of the gain.
  void revisit_slow_rows(const Executor& executor) {
    std::vector<Index> slow_rows = active_rows_;
    const auto get_gain = [&](Index row) { return gains_[positions_[row]]; };
    const auto sum_gains = [&] {
      double sum = 0.0;
      for (const Index row : slow_rows) sum += get_gain(row);
      return sum;
    };
    const auto visit_count =
        static_cast<Index>(kRevisitFraction * static_cast<double>(slow_rows.size()));
    for (const double fraction : kSlowRowFractions) {
      const auto count = static_cast<Index>(fraction * static_cast<double>(slow_rows.size()));
      if (count < 2) return;
      const double total_gain = sum_gains();
      std::ranges::nth_element(slow_rows, slow_rows.begin() + count, std::greater(), get_gain);
      slow_rows.resize(count);
      if (!(sum_gains() > kMinSlowRowsGain * total_gain)) return;
      std::vector<Index> order;
      while (std::ssize(order) + count <= visit_count) {
        random_.shuffle(slow_rows);
        order.insert(order.end(), slow_rows.begin(), slow_rows.end());
      }
      take_steps(order, [](Index, double, const VectorLoss::DualStep&) {}, executor);
    }
  }

  void update_momentum() {
    if (!problem_.is_smooth() || errors_.size() < 3) return;
    momentum_.update(model_.head(model_.size() - q_.rows()),
                     errors_.back() / errors_[errors_.size() - 2], proximal_fraction_);
  }

  /// Rebuilds `active_rows_` by applying the shrinking test to the scores of the last gap check.
  void restore_rows() {
    active_rows_.clear();
    inactive_loss_ = 0.0;
    Eigen::ArrayXXd workspace(q_.rows(), 3);
    for (Index position = 0; position < rows_.size(); ++position) {
      workspace.col(0) = term_.scores().col(position);
      workspace.col(1) = q_.col(position);
      const auto step = problem_.loss.take_dual_step(workspace.col(0), rows_.labels[position],
                                                     workspace.col(1), 1.0, workspace.col(2));
      if (step.slack > shrinking_threshold_) {
        inactive_loss_ += rows_.costs[position] * step.loss;
      } else {
        active_rows_.push_back(rows_.indices[position]);
      }
    }
  }

  void estimate_remaining_work() {
    if (std::ssize(errors_) <= kRateWindow) return;
    // The relative gap stays near 1 while the objective is far above the optimum.
    const double rate = std::log(gaps_[gaps_.size() - 1 - kRateWindow] / gaps_.back()) /
                        static_cast<double>(kRateWindow);
    const double remaining_epochs =
        std::log(gap_correction_ * errors_.back() / gap_.get_tol()) / std::fmax(rate, 1e-6);
    progress_.remaining_work =
        estimate_epoch_work(problem_) * static_cast<double>(active_rows_.size()) /
        static_cast<double>(rows_.size()) *
        std::fmax(remaining_epochs, 0.5 * static_cast<double>(errors_.size()));
  }

  /// Starts from the stored duals if their dual objective exceeds that of zeros.
  void load_warm_start(const Executor& executor) {
    RowValues q(q_.rows(), q_.cols());
    const Eigen::ArrayXd zeros = Eigen::ArrayXd::Zero(q.rows());
    double dual_objective = 0.0;
    for (Index position = 0; position < rows_.size(); ++position) {
      const Index y = rows_.labels[position];
      auto column = q.col(position);
      for (Index label = 0; label < q.rows(); ++label) {
        const double dual = solutions_.get_duals(problem_.classes[label])[rows_.indices[position]];
        column[label] = label == y ? 0.0 : std::max(-dual / rows_.costs[position], 0.0);
      }
      column /= std::max(column.sum(), 1.0);
      column[y] = std::max(1.0 - column.sum(), 0.0);
      dual_objective -= rows_.costs[position] *
                        problem_.loss.compute_fenchel_young_gap(zeros, y, 0.0, column).value;
    }
    term_.add_gradient(q, residual_, executor);
    progress_.passes += 1.0;
    if (!(dual_objective > 0.5 * std::pow(problem_.compute_dual_norm(residual_), 2))) return;
    q_ = std::move(q);
    dual_sum_ = -residual_.tail(q_.rows());
    problem_.as_matrix(model_) =
        (-problem_.as_matrix(residual_)).rowwise() * problem_.inverse_penalties.transpose();
    if (problem_.intercept().is_free())
      intercepts() = problem_.load_model(solutions_).tail(q_.rows());
  }

  const LocalProblem& problem_;
  const multiclass::LabeledRows& rows_;
  const Solutions& solutions_;
  multiclass::LocalDataTerm term_;
  DualityGap gap_;
  std::vector<Index> positions_;    ///< Of each row in `rows_`.
  std::vector<Index> active_rows_;  ///< Those that are not shrunk.
  RowValues q_;
  Buffer<double> storage_;
  Eigen::Map<Vector> model_;
  Eigen::Map<Vector> residual_;
  Eigen::ArrayXd dual_sum_;
  double augmentation_weight_;
  Random random_;
  /// The squared norm of each row's last step, which estimates its gain in the dual objective.
  std::vector<double> gains_ = std::vector<double>(rows_.size());
  ProximalMomentum momentum_;
  double proximal_fraction_ = 0.0;  ///< The part of the last epoch's gap that momentum caused.

  std::vector<double> gaps_;     ///< Each epoch's estimate of the gap.
  std::vector<double> errors_;   ///< Each epoch's estimate of the relative gap.
  double gap_correction_ = 1.0;  ///< The last certified gap, divided by its prediction.
  double epoch_passes_ = 0.0;    ///< The passes without those of gap checks.
  double last_check_ = 0.0;      ///< The passes at the last gap check.
  double next_check_ = 0.0;      ///< The passes before which a gap check is not worth its cost.
  double shrinking_threshold_ = std::numeric_limits<double>::infinity();
  double inactive_loss_ = 0.0;  ///< The loss of the shrunk rows when they were last scored.
  Eigen::ArrayXd certified_intercepts_;
  Certificate certificate_;
  Progress progress_;
};

double estimate_work(const LocalProblem& problem) {
  const DataSummary& data = problem.summary.data;
  double epoch_count = 8.0;
  // With more rows than columns, X X' is singular, and in its null space the dual's only
  // curvature is that of the loss's conjugate.
  if (data.row_count >= 2.0 * static_cast<double>(problem.column_count())) {
    const double condition = data.weighted_squared_norm_sum / data.row_count;
    epoch_count +=
        std::min(0.3 * condition, problem.is_smooth() ? 2.5 * std::sqrt(condition) : condition);
  }
  return epoch_count * estimate_epoch_work(problem);
}

std::unique_ptr<PenalizedSolver> create_solver(const multiclass::SolverInput& input,
                                               const Executor& executor) {
  return std::make_unique<BlockAscentSolver>(input, executor);
}

}  // namespace

const multiclass::SolverFactory kMulticlassFactory{&estimate_work, &create_solver};

}  // namespace swiftmargin::dual_ascent

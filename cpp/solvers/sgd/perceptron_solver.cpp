#include "solvers/sgd/perceptron_solver.hpp"

#include <cmath>

#include "matrix/products.hpp"
#include "solvers/sgd/row_loss.hpp"
#include "solvers/sgd/stepper.hpp"

namespace swiftmargin::sgd {
namespace {

constexpr double kWorkingSetMargin = 1.5;

/// Cycles use this fraction of the step; at the full step, noise prevents zero training error.
constexpr double kCycleStepFraction = 0.5;

/// A cycle is slow if it leaves more than this fraction of the best loss. Each slow cycle doubles
/// the length of the following ones.
constexpr double kSlowCycleLossRatio = 0.8;
constexpr int kMaxSlowCycles = 5;
constexpr int kMaxSlowCyclesOnSmallWorkingSet = 9;
constexpr double kMaxCycleLoss = 1e3;

constexpr double kMinWeightScale = 0.25;
constexpr double kMaxWeightScale = 4.0;
constexpr double kWeightScaleTolerance = 0.03;
constexpr int kMaxWeightScaleIterations = 8;

}  // namespace

PerceptronSolver::PerceptronSolver(const FiniteSum& objective, const SgdOptions& options)
    : objective_(objective),
      options_(options),
      random_(options.seed),
      stepper_(std::make_unique<Stepper>(objective.get_iterate_size(),
                                         objective.has_sparse_steps(1), options)),
      // The zero model misclassifies every row, with a loss of 1/2.
      best_{.coef = AlignedVector<double>(objective.get_parameter_count(), 0.0),
            .loss = 0.5,
            .error = 1.0},
      working_set_(objective.get_rows().begin(), objective.get_rows().end()),
      scores_(working_set_.size()) {
  stepper_->set_step(kCycleStepFraction * options.step);
}

PerceptronSolver::~PerceptronSolver() = default;

Progress PerceptronSolver::advance(const Executor& executor) {
  if (!fallback_ && should_fall_back()) {
    stepper_.reset();
    options_.max_steps -= step_count_;
    fallback_.emplace(objective_, options_, best_.coef);
  }
  if (fallback_) return add_cycle_passes(fallback_->advance(executor));
  run_cycle(executor);
  compute_scores(executor);
  rescale_weights(search_weight_scale());
  update_working_set();
  if (!(latest_.loss <= kSlowCycleLossRatio * best_.loss)) ++slow_cycle_count_;
  if (latest_.loss < best_.loss || latest_.error == 0.0) best_ = latest_;
  return evaluate(executor);
}

Progress PerceptronSolver::evaluate(const Executor& executor) {
  if (fallback_) return add_cycle_passes(fallback_->evaluate(executor));
  Progress progress{
      .method = "working set", .objective = best_.loss, .error = best_.error, .is_exact = true};
  if (step_count_ >= options_.max_steps) progress.stop = StopReason::kMaxPasses;
  return add_cycle_passes(progress);
}

bool PerceptronSolver::should_fall_back() const {
  // A cycle on a small working set achieves as much as many full passes, so more are allowed.
  const bool is_small = 20 * working_set_.size() <= scores_.size();
  return slow_cycle_count_ >= (is_small ? kMaxSlowCyclesOnSmallWorkingSet : kMaxSlowCycles) ||
         !(latest_.loss < kMaxCycleLoss);
}

void PerceptronSolver::run_cycle(const Executor& executor) {
  const auto quarter_passes =
      static_cast<Index>(step_count_ == 0 ? 2.0 : std::exp2(slow_cycle_count_));
  const Index count =
      std::min(quarter_passes * ((std::ssize(scores_) + 3) / 4), options_.max_steps - step_count_);
  Iterate& iterate = stepper_->get_iterate();
  iterate.reset(latest_.coef, latest_.coef,
                Schedule::create_convex(static_cast<double>(working_set_.size())));
  Sampler sampler(working_set_, Sampling::kShuffle, random_.draw_bits());
  // Divergence is detected from the loss that rescale_weights computes.
  objective_.take_steps(sampler.draw_rows(count), 1, *stepper_, executor);
  step_count_ += count;
  iterate.read_w(latest_.coef);
  objective_.convert_to_coef(latest_.coef);
}

void PerceptronSolver::compute_scores(const Executor& executor) {
  multiply(objective_.get_matrix(), objective_.get_rows(), latest_.coef.data(), scores_.data(),
           executor);
  if (!objective_.has_intercept()) return;
  for (double& score : scores_) score += latest_.coef.back();
}

/// Minimizes f(scale * w) by Newton's method.
double PerceptronSolver::search_weight_scale() const {
  const RowLoss loss(objective_.get_loss());
  const RowIndices rows = objective_.get_rows();
  double scale = 1.0;
  for (int iteration = 0; iteration < kMaxWeightScaleIterations; ++iteration) {
    double derivative = 0.0;
    double curvature = 0.0;
    for (Index k = 0; k < std::ssize(rows); ++k) {
      const RowTerm& term = objective_.get_term(rows[k]);
      const double score = scores_[k];
      derivative += loss.compute_derivative(term, scale * score) * score;
      curvature += loss.compute_second_derivative(term, scale * score) * score * score;
    }
    if (!(curvature > 0.0)) break;
    const double previous_scale = scale;
    scale = std::clamp(scale - (derivative / curvature), kMinWeightScale, kMaxWeightScale);
    if (std::abs(scale - previous_scale) < kWeightScaleTolerance * scale) break;
  }
  return scale;
}

/// Multiplies `latest_` and its scores by `scale`, and evaluates it.
void PerceptronSolver::rescale_weights(double scale) {
  for (double& value : latest_.coef) value *= scale;
  const RowLoss loss(objective_.get_loss());
  const RowIndices rows = objective_.get_rows();
  double loss_sum = 0.0;
  double error_sum = 0.0;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const RowTerm& term = objective_.get_term(rows[k]);
    scores_[k] *= scale;
    loss_sum += loss.compute_value(term, scores_[k]);
    error_sum += compute_zero_one_loss(term, scores_[k]);
  }
  latest_.loss = loss_sum / static_cast<double>(rows.size());
  latest_.error = error_sum / static_cast<double>(rows.size());
}

void PerceptronSolver::update_working_set() {
  const RowIndices rows = objective_.get_rows();
  working_set_.resize(rows.size());
  Index size = 0;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    working_set_[size] = rows[k];
    size +=
        static_cast<Index>(scores_[k] * objective_.get_term(rows[k]).target < kWorkingSetMargin);
  }
  working_set_.resize(std::max<Index>(size, 1));  // No row qualifies if the scores are NaN.
}

Progress PerceptronSolver::add_cycle_passes(Progress progress) const {
  progress.passes += static_cast<double>(step_count_) / static_cast<double>(scores_.size());
  return progress;
}

}  // namespace swiftmargin::sgd

#include "solvers/ridge/ridge_solver.hpp"

#include <memory>
#include <utility>

#include "base/pack.hpp"
#include "matrix/block_products.hpp"
#include "matrix/gram.hpp"
#include "matrix/products.hpp"
#include "problem/conditioning.hpp"
#include "problem/local_data_term.hpp"
#include "solvers/ridge/ridge_system.hpp"

namespace swiftmargin::ridge {
namespace {

/// A matrix of this order takes 128 MiB.
constexpr Index kMaxSystemSize = 4096;

/// A smaller reduction of the gap per step means that the factorization is too inexact.
constexpr double kMinGapReduction = 100.0;

/// Whether a Gram matrix in float32 is likely to be accurate enough for iterative refinement.
bool should_try_float32(const ProblemSet& problems) {
  // The primal form does not scale columns by the penalty, so float32 could overflow.
  if (!problems.penalty().is_uniform() && !uses_dual_form(problems)) return false;
  const DataSummary& data = problems.get_shared_summary();
  const double trace = get_loss_info(problems.loss()).typical_curvature *
                       (data.weighted_squared_norm_sum + data.total_cost);
  if (trace <= kMaxFloat32Trace) return true;
  // On tall data the rows usually raise the smallest eigenvalue too. A failure costs a restart, so
  // it is tried only where the Gram matrix dominates the work.
  return data.gram_work > 4.0 * data.pass_work &&
         trace <= kMaxFloat32Trace * compute_aspect_ratio(problems);
}

class RidgeSolver final : public PenalizedSolver {
 public:
  explicit RidgeSolver(const SolverInput& input)
      : input_(input),
        problems_(input.problems),
        row_count_(std::ssize(problems_.rows())),
        intercept_index_(problems_.matrix().n_columns),
        problem_count_(std::ssize(input.problem_indices)),
        curvatures_(row_count_),
        storage_(2 * row_count_ * problem_count_),
        products_(storage_.data(), row_count_, problem_count_),
        duals_(storage_.data() + (row_count_ * problem_count_), row_count_, problem_count_),
        models_(intercept_index_ + 1, problem_count_),
        dual_products_(intercept_index_ + 1, problem_count_),
        certificates_(problem_count_),
        in_float32_(should_try_float32(problems_)) {
    const double curvature = get_loss_info(problems_.loss()).typical_curvature;
    for (Index position = 0; position < row_count_; ++position) {
      curvatures_[position] = curvature * problems_.row_costs()[problems_.rows()[position]];
    }
    progress_ = {.method = "cholesky", .passes = input.initial_passes, .is_exact = true};
  }

  Progress advance(const Executor& executor) override {
    if (!system_) restart(executor);
    if (uses_dual_form(problems_)) {
      take_dual_step(executor);
    } else {
      take_primal_step(executor);
    }
    const double previous_error = progress_.error;
    certify(executor);
    if (!(kMinGapReduction * progress_.error < previous_error)) {
      system_.reset();
      if (!std::exchange(in_float32_, false)) progress_.stop = StopReason::kStalled;
    }
    return progress_;
  }

  /// Every step ends with a certificate.
  Progress evaluate(const Executor& /*executor*/) override { return progress_; }

  [[nodiscard]] const Certificate& get_certificate(Index index) const override {
    return certificates_[index];
  }

  void store_solutions(const Executor& /*executor*/) const override {
    const Solutions& solutions = input_.solutions;
    for (Index index = 0; index < problem_count_; ++index) {
      const Index problem = input_.problem_indices[index];
      solutions.weights.store_problem(problem, get_model(index), certificates_[index].weight_scale);
      solutions.intercepts[problem] = certificates_[index].intercept;
      const auto duals = solutions.get_duals(problem);
      for (Index position = 0; !duals.empty() && position < row_count_; ++position) {
        duals[problems_.rows()[position]] = duals_(position, index);
      }
    }
  }

 private:
  [[nodiscard]] const ProblemSummary& get_summary(Index index) const {
    return input_.summaries[input_.problem_indices[index]];
  }

  [[nodiscard]] std::span<const double> get_model(Index index) const {
    return {&models_(0, index), static_cast<std::size_t>(intercept_index_ + 1)};
  }

  /// Calls `body(index)` for each problem, on threads.
  void for_each_problem(const Executor& executor, const std::function<void(Index)>& body) const {
    const bool is_small = row_count_ * problem_count_ < 4000;
    (is_small ? executor.make_serial() : executor).run(problem_count_, body);
  }

  void reset_problem(Index index) {
    models_.col(index) = get_summary(index).create_constant_model();
    products_.col(index).setZero();
    duals_.col(index).setZero();
  }

  void restart(const Executor& executor) {
    system_ = std::make_unique<RidgeSystem>(problems_, curvatures_, in_float32_, executor);
    progress_.passes += 1.0;
    progress_.error = 1.0;
    for_each_problem(executor, [&](Index index) { reset_problem(index); });
    if (!uses_dual_form(problems_)) update_duals(executor);
  }

  /// Writes D_i (y_i - s_i), the duals implied by the scores.
  void compute_score_duals(Index index, double* destination) const {
    problems_.copy_targets(input_.problem_indices[index],
                           {destination, static_cast<std::size_t>(row_count_)});
    auto duals = Eigen::ArrayXd::Map(destination, row_count_);
    duals =
        curvatures_ * ((duals - models_(intercept_index_, index)) - products_.col(index).array());
  }

  /// Sets the duals from the scores, after solving for a free intercept so that they sum to zero.
  void update_duals(const Executor& executor) {
    const double total_curvature = curvatures_.sum();
    for_each_problem(executor, [&](Index index) {
      compute_score_duals(index, &duals_(0, index));
      if (!problems_.penalty().intercept.is_free()) return;
      const double shift = duals_.col(index).sum() / total_curvature;
      models_(intercept_index_, index) += shift;
      duals_.col(index) -= shift * curvatures_.matrix();
    });
    multiply_duals(executor);
  }

  /// The sum of theta_i (x_i, 1) minus the gradient of the penalty.
  [[nodiscard]] Vector compute_dual_residual(Index index) const {
    Vector gradient = models_.col(index);
    problems_.penalty().apply_hessian(as_span(gradient));
    return dual_products_.col(index) - gradient;
  }

  void take_primal_step(const Executor& executor) {
    Eigen::MatrixXd residuals(intercept_index_ + 1, problem_count_);
    for (Index index = 0; index < problem_count_; ++index) {
      residuals.col(index) = compute_dual_residual(index);
    }
    models_ += system_->solve_primal(residuals, executor);
    multiply_weights(executor);
    update_duals(executor);
  }

  void take_dual_step(const Executor& executor) {
    const Penalty& penalty = problems_.penalty();
    Eigen::MatrixXd residuals(row_count_ + 1, problem_count_);
    for (Index index = 0; index < problem_count_; ++index) {
      compute_score_duals(index, &residuals(0, index));
      residuals.col(index).head(row_count_) -= duals_.col(index);
      residuals(row_count_, index) =
          duals_.col(index).sum() - (penalty.intercept.penalty * models_(intercept_index_, index));
    }
    const Eigen::MatrixXd steps = system_->solve_dual(residuals, executor);
    duals_ += steps.topRows(row_count_);
    models_.row(intercept_index_) += steps.row(row_count_);
    multiply_duals(executor);
    models_.topRows(intercept_index_) = dual_products_.topRows(intercept_index_);
    if (!penalty.is_uniform()) {
      models_.topRows(intercept_index_).array().colwise() /=
          Eigen::ArrayXd::Map(penalty.column_weights.data(), intercept_index_);
    }
    multiply_weights(executor);
  }

  void multiply_weights(const Executor& executor) {
    progress_.passes += 1.0;
    if (problem_count_ < kMinBlockVectorCount) {
      for (Index index = 0; index < problem_count_; ++index) {
        multiply(problems_.matrix(), problems_.rows(), &models_(0, index), &products_(0, index),
                 executor);
      }
      return;
    }
    multiply_blocks(problems_.matrix(), problems_.rows(), models_.topRows(intercept_index_),
                    products_, executor);
  }

  void multiply_duals(const Executor& executor) {
    progress_.passes += 1.0;
    if (problem_count_ < kMinBlockVectorCount) {
      dual_products_.setZero();
      for (Index index = 0; index < problem_count_; ++index) {
        add_transposed(problems_.matrix(), problems_.rows(), &duals_(0, index),
                       {&dual_products_(0, index), static_cast<std::size_t>(intercept_index_)},
                       executor);
      }
    } else {
      dual_products_.topRows(intercept_index_) =
          multiply_transposed_blocks(problems_.matrix(), problems_.rows(), duals_, executor);
    }
    dual_products_.row(intercept_index_) = duals_.colwise().sum();
  }

  [[nodiscard]] Certificate certify_problem(Index index, const Executor& executor) const {
    const ProblemSummary& summary = get_summary(index);
    const Penalty& penalty = problems_.penalty();
    LocalDataTerm term(problems_, create_row_state(problems_, input_.problem_indices[index]),
                       summary.data);
    RowState& rows = term.state();
    rows.scores.head(row_count_) = products_.col(index).array() + models_(intercept_index_, index);
    rows.duals.head(row_count_) = duals_.col(index);
    PrimalDualPair pair{.weight_norm = penalty.compute_norm(get_model(index)),
                        .intercept = models_(intercept_index_, index),
                        .duals = rows.sum_duals()};
    rows.score_error = bound_score_error(problems_, pair.weight_norm, pair.intercept);
    // The duals are balanced to rounding, so a bound on the effect of scaling them is tight enough.
    const DualScaling scaling = compute_dual_scaling(pair.duals, penalty.intercept);
    pair.distance = penalty.compute_dual_norm(as_span(compute_dual_residual(index))) +
                    ((1.0 - scaling.positive) * pair.duals.positive_norm) +
                    ((1.0 - scaling.negative) * pair.duals.negative_norm);
    return DualityGap(summary, input_.criteria.tol).certify(term, pair, executor);
  }

  void certify(const Executor& executor) {
    const Executor serial = executor.make_serial();
    for_each_problem(executor, [&](Index index) {
      Certificate& certificate = certificates_[index];
      const bool is_finite = products_.col(index).allFinite() && duals_.col(index).allFinite();
      certificate = is_finite ? certify_problem(index, serial) : Certificate{};
      const ConstantModel& constant = get_summary(index).constant;
      if (certificate.relative_gap < 1.0 || certificate.objective < constant.objective) return;
      // A failed solve must not become the next solver's starting point.
      reset_problem(index);
      certificate = {
          .objective = constant.objective, .relative_gap = 1.0, .intercept = constant.intercept};
    });
    progress_.objective = progress_.error = 0.0;
    progress_.meets_target = true;
    for (const Certificate& certificate : certificates_) {
      progress_.objective += certificate.objective;
      progress_.error = std::max(progress_.error, certificate.relative_gap);
      progress_.meets_target = progress_.meets_target && certificate.meets_target;
    }
  }

  SolverInput input_;
  const ProblemSet& problems_;
  Index row_count_;
  Index intercept_index_;  ///< The intercept's index in a model.
  Index problem_count_;
  Eigen::ArrayXd curvatures_;
  Buffer<double> storage_;

  // Each has a column for each problem.
  Eigen::Map<Eigen::MatrixXd> products_;  ///< X w
  Eigen::Map<Eigen::MatrixXd> duals_;
  Eigen::MatrixXd models_;
  Eigen::MatrixXd dual_products_;  ///< (X, 1)' theta

  std::vector<Certificate> certificates_;
  std::unique_ptr<RidgeSystem> system_;
  bool in_float32_;
  Progress progress_;
};

Index get_system_size(const ProblemSet& problems) {
  return std::min(std::ssize(problems.rows()), problems.matrix().n_columns);
}

double estimate_work(const ProblemSet& problems, Index group_size) {
  const Matrix& matrix = problems.matrix();
  const DataSummary& data = problems.get_shared_summary();
  const bool is_dual = uses_dual_form(problems);
  const double gram_work =
      is_dual ? estimate_kernel_gram_work(matrix, std::ssize(problems.rows())) : data.gram_work;
  const auto count = static_cast<double>(group_size);
  const double product_work = group_size < kMinBlockVectorCount
                                  ? count * data.pass_work
                                  : data.row_count * estimate_block_row_work(matrix, group_size);
  return (gram_work + estimate_factorization_work(get_system_size(problems)) +
          ((is_dual ? 2.0 : 3.0) * product_work)) /
         count;
}

Index get_max_group_size(const ProblemSet& /*problems*/, double /*tol*/) {
  return kUnlimitedGroupSize;
}

std::unique_ptr<PenalizedSolver> create_solver(const SolverInput& input,
                                               const Executor& /*executor*/) {
  return std::make_unique<RidgeSolver>(input);
}

}  // namespace

bool is_supported(const ProblemSet& problems) {
  return get_loss_info(problems.loss()).has_constant_curvature && problems.matrix().is_dense() &&
         get_system_size(problems) <= kMaxSystemSize;
}

const SolverFactory kRidgeFactory{&get_max_group_size, &estimate_work, &create_solver};

}  // namespace swiftmargin::ridge

#include "training/one_class_fit.hpp"

#include <Eigen/Core>
#include <limits>
#include <numbers>

#include "base/buffer.hpp"
#include "matrix/compensated.hpp"
#include "matrix/products.hpp"

// With the center m = nu sum of c_i x_i and w = m + u, P + ||m||^2 / 2 is the objective of quantile
// regression for u: the quantile is 1 - nu, the targets are -x_i . m and the intercept is free.
namespace swiftmargin {
namespace {

constexpr int kMaxAttempts = 4;

/// The regression's objective is usually within a few times |P|.
constexpr double kInitialTolFactor = 0.3;

class OneClassFit {
 public:
  OneClassFit(const Dataset& data, std::span<const double> row_weights, double nu,
              const Executor& executor)
      : center_(data.n_columns()),
        targets_(data.n_rows()),
        problems_(data, {1, {targets_.data(), row_weights.size()}, {}, {}, {}}, row_weights,
                  create_loss("quantile", 1.0 - nu), {{}, {.is_fitted = true}}, executor) {
    const auto weights = Eigen::ArrayXd::Map(row_weights.data(), data.n_rows());
    const Eigen::ArrayXd norms =
        Eigen::ArrayXd::Map(data.squared_norms().data(), data.n_rows()).sqrt();
    const Eigen::ArrayXd factors = nu * weights;
    add_transposed(data.matrix(), data.all_rows(), factors.data(), center_.span(), executor);
    multiply(data.matrix(), data.all_rows(), center_.data(), targets_.data(), executor);
    targets_ = -targets_;
    center_term_ = 0.5 * Eigen::VectorXd::Map(center_.data(), center_.size()).squaredNorm();
    min_scale_ =
        std::max(0.5 * (factors * norms).square().sum(), std::numeric_limits<double>::min());
    // The second term is the rounding of the quantile.
    center_error_ = ((nu * bound_sum_error(static_cast<double>(data.n_rows()))) + kUnitRoundoff) *
                    (weights * norms).sum();
    // At the optimum, ||w|| <= ||m|| and ||u|| <= ||m||.
    score_error_ = 2.0 * bound_sum_error(static_cast<double>(problems_.max_row_size())) *
                   std::sqrt(2.0 * center_term_) * (weights > 0.0).select(norms, 0.0).maxCoeff();
    objective_error_ = 4.0 * score_error_ * weights.sum();
  }

  SolverSummary run(std::span<double> model, const FitOptions& options, const Executor& executor) {
    const double tol = options.criteria.tol;
    // The duals nu c_i have the objective -||m||^2 / 2.
    SolverSummary summary{
        .method = "constant", .relative_gap = bound_gap(center_term_, 0.0), .passes = 2.0};
    if (summary.relative_gap > tol)
      summary = problems_.loss().parameter > 0.0 ? fit_quantile(model, options, executor)
                                                 : fit_all_outliers(model);
    if (summary.objective >= -objective_error_) {
      // w = 0 is no worse. The least positive b makes every row an inlier.
      std::ranges::fill(model, 0.0);
      model.back() = std::numeric_limits<double>::min();
      summary.objective = 0.0;
      summary.method = "constant";
    } else {
      if (summary.method == "constant") summary.method = "mean";
      convert_model(model);
    }
    if (summary.relative_gap <= tol) {
      summary.stop_reason = StopReason::kConverged;
    } else if (summary.stop_reason == StopReason::kConverged) {
      summary.stop_reason = StopReason::kStalled;
    }
    return summary;
  }

 private:
  [[nodiscard]] double get_scale(double objective) const {
    return std::max(-objective, min_scale_);
  }

  /// The relative gap, from an absolute one for the rounded center and targets.
  [[nodiscard]] double bound_gap(double gap, double objective) const {
    const double root = std::sqrt(gap + objective_error_) + (std::numbers::sqrt2 * center_error_);
    return root * root / get_scale(objective + objective_error_);
  }

  void convert_model(std::span<double> model) const {
    Eigen::VectorXd::Map(model.data(), center_.size()) +=
        Eigen::VectorXd::Map(center_.data(), center_.size());
    model.back() += score_error_;  // Rows on the boundary remain inliers despite rounding.
  }

  /// Converts the objective and the relative gap of the regression.
  void convert_result(double& objective, double& relative_gap) const {
    const double gap = relative_gap * objective;
    objective -= center_term_;
    relative_gap = bound_gap(gap, objective);
  }

  /// At nu = 1 every dual is at its bound, so u = 0.
  [[nodiscard]] SolverSummary fit_all_outliers(std::span<double> model) const {
    model.back() = problems_.summarize(0).min_target;
    return {.method = "constant",
            .objective = -center_term_,
            .relative_gap = bound_gap(0.0, -center_term_),
            .passes = 2.0};
  }

  /// The ratio of the two objectives is known only afterwards, so a fit may have to continue.
  [[nodiscard]] SolverSummary fit_quantile(std::span<double> model, const FitOptions& options,
                                           const Executor& executor) const {
    std::vector<double> duals(targets_.size());
    const Solutions solutions{{model.first(center_.size()), 1}, model.last(1), duals};
    double passes = 2.0;
    FitOptions stage = options;
    if (options.monitor) {
      stage.monitor = [&](Progress progress, const std::vector<Index>& indices,
                          const ModelReader& read_model) {
        progress.passes += passes;
        convert_result(progress.objective, progress.error);
        return options.monitor(progress, indices, [&] {
          std::vector<double> current = read_model();
          convert_model(current);
          return current;
        });
      };
    }
    stage.criteria.tol *= kInitialTolFactor;
    for (int attempt = 1;; ++attempt) {
      stage.criteria.max_passes = options.criteria.max_passes - passes;
      SolverSummary summary = fit_problems(problems_, solutions, stage, executor)[0];
      passes = summary.passes += passes;
      const double regression_gap = summary.relative_gap;
      convert_result(summary.objective, summary.relative_gap);
      if (summary.relative_gap <= options.criteria.tol ||
          summary.stop_reason != StopReason::kConverged || attempt == kMaxAttempts)
        return summary;
      stage.criteria.tol = 0.5 * regression_gap * options.criteria.tol / summary.relative_gap;
      stage.start = StartKind::kSameRows;
    }
  }

  Buffer<double> center_;
  Eigen::ArrayXd targets_;
  ProblemSet problems_;
  double center_term_;  ///< ||m||^2 / 2
  double min_scale_;

  // Bounds on rounding errors: of m, of a target or score, and their effect on the objective.
  double center_error_;
  double score_error_;
  double objective_error_;
};

}  // namespace

SolverSummary fit_one_class(const Dataset& data, std::span<const double> row_weights, double nu,
                            std::span<double> model, const FitOptions& options,
                            const Executor& executor) {
  return OneClassFit(data, row_weights, nu, executor).run(model, options, executor);
}

}  // namespace swiftmargin

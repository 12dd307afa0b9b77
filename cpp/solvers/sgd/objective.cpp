#include "solvers/sgd/objective.hpp"

#include <cmath>

#include "solvers/sgd/stepper.hpp"

namespace swiftmargin::sgd {
namespace {

Eigen::Map<const Eigen::VectorXd> map_vector(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

/// A gradient oracle (see Stepper) for any objective, which stores each gradient densely.
class DenseOracle {
 public:
  DenseOracle(const Objective& objective, RowIndices order, Index batch_size,
              const Executor& executor)
      : objective_(objective), order_(order), batch_size_(batch_size), executor_(executor) {}

  [[nodiscard]] bool has_batch() const { return !order_.empty(); }
  void advance() {
    order_ = order_.subspan(batch_size_);
    executor_.check_cancelled();
  }

  bool compute_gradient(const Iterate& iterate) {
    iterate.read_zeta(zeta_);
    objective_.convert_to_coef(zeta_);
    if (!is_in_safe_range(zeta_)) return false;
    objective_.compute_gradient(zeta_, get_batch(), gradient_, executor_);
    squared_gradient_norm_ = map_vector(gradient_).squaredNorm();
    return std::isfinite(squared_gradient_norm_);
  }

  [[nodiscard]] static double get_smoothness() { return 0.0; }

  [[nodiscard]] LineSearchStart start_line_search() const {
    return {.loss = objective_.evaluate(zeta_, get_batch(), nullptr, executor_).loss,
            .squared_gradient_norm = squared_gradient_norm_,
            .sensitivity = map_vector(gradient_).cwiseProduct(map_vector(zeta_)).lpNorm<1>()};
  }

  double compute_trial_loss(double step) {
    trial_.resize(zeta_.size());
    Eigen::VectorXd::Map(trial_.data(), std::ssize(trial_)) =
        map_vector(zeta_) - step * map_vector(gradient_);
    return objective_.evaluate(trial_, get_batch(), nullptr, executor_).loss;
  }

  void apply_update(Iterate& iterate, double step) {
    objective_.precondition(gradient_);
    iterate.apply_update(DenseRow<double>{gradient_.data(), std::ssize(gradient_)}, step);
  }

 private:
  [[nodiscard]] RowIndices get_batch() const { return order_.first(batch_size_); }

  const Objective& objective_;
  RowIndices order_;
  Index batch_size_;
  const Executor& executor_;
  AlignedVector<double> zeta_;
  AlignedVector<double> gradient_;
  AlignedVector<double> trial_;
  double squared_gradient_norm_ = 0.0;
};

}  // namespace

double compute_norm(std::span<const double> vector) { return map_vector(vector).norm(); }

double Objective::compute_preconditioned_norm(AlignedVector<double>& gradient) const {
  return compute_norm(gradient);
}

std::optional<StopReason> Objective::take_steps(RowIndices order, Index batch_size,
                                                Stepper& stepper, const Executor& executor) const {
  return stepper.take_steps(DenseOracle(*this, order, batch_size, executor));
}

}  // namespace swiftmargin::sgd

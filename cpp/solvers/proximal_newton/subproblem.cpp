#include "solvers/proximal_newton/subproblem.hpp"

#include <numeric>
#include <utility>

namespace swiftmargin::proximal_newton {
namespace {

constexpr int kMaxSweeps = 1000;

/// The error that is left after a sweep is taken to be this multiple of its gain.
constexpr double kRemainderRatio = 3.0;

/// A sweep that gains this fraction of the total so far only moves rounding error.
constexpr double kNegligibleRatio = 1e-24;

}  // namespace

double compute_violation(const Penalty& penalty, Index coordinate, double weight, double gradient) {
  const double threshold = penalty.get_l1_weight(coordinate);
  const double violation = weight == 0.0
                               ? std::max(std::abs(gradient) - threshold, 0.0)
                               : std::abs(gradient + (penalty.get_l2_weight(coordinate) * weight) +
                                          std::copysign(threshold, weight));
  return violation / penalty.get_column_scale(coordinate);
}

Subproblem::Subproblem(Hessian& hessian, const Penalty& penalty, const Vector& weights,
                       Vector gradient)
    : hessian_(hessian),
      penalty_(penalty),
      weights_(weights),
      gradient_(std::move(gradient)),
      damping_(hessian.compute_damping()),
      curvatures_(hessian.compute_diagonal() + damping_),
      step_(Vector::Zero(weights.size())),
      order_(weights.size()),
      visits_(weights.size()) {
  std::iota(order_.begin(), order_.end(), Index{0});
}

Subproblem::SweepResult Subproblem::sweep(double margin, const Executor& executor) {
  const auto compute_change = [&](Index coordinate, double product) {
    const double weight = weights_[coordinate] + step_[coordinate];
    return penalty_.apply_proximal_operator(coordinate, -compute_gradient(coordinate, product),
                                            weight, curvatures_[coordinate]) -
           weight;
  };
  hessian_.sweep(order_, compute_change, visits_, executor);

  SweepResult result;
  Index kept_count = 0;
  for (Index index = 0; index < std::ssize(order_); ++index) {
    const Index coordinate = order_[index];
    const auto [product, change] = visits_[index];
    const double weight = weights_[coordinate] + step_[coordinate];
    const double gradient = compute_gradient(coordinate, product);
    const double slack = penalty_.get_l1_weight(coordinate) - std::abs(gradient);
    if (weight == 0.0 && slack > margin * penalty_.get_column_scale(coordinate)) continue;
    order_[kept_count++] = coordinate;
    result.max_violation =
        std::max(result.max_violation, compute_violation(penalty_, coordinate, weight, gradient));
    step_[coordinate] = change == -weight ? -weights_[coordinate] : step_[coordinate] + change;
    result.decrease +=
        0.5 * (curvatures_[coordinate] + penalty_.get_l2_weight(coordinate)) * change * change;
  }
  order_.resize(kept_count);
  return result;
}

double Subproblem::accelerate(const Executor& executor) {
  Face face{step_, weights_ + step_, gradient_ + damping_.cwiseProduct(step_), damping_};
  for (Index coordinate = 0; coordinate < step_.size(); ++coordinate) {
    const double weight = face.weights[coordinate];
    face.gradient[coordinate] += (penalty_.get_l2_weight(coordinate) * weight) +
                                 std::copysign(penalty_.get_l1_weight(coordinate), weight);
    face.ridge[coordinate] += penalty_.get_l2_weight(coordinate);
  }
  const auto [change, decrease] = hessian_.accelerate(face, executor);
  for (Index coordinate = 0; coordinate < change.size(); ++coordinate) {
    const bool is_zero = change[coordinate] == -face.weights[coordinate];
    step_[coordinate] = is_zero ? -weights_[coordinate] : step_[coordinate] + change[coordinate];
  }
  return decrease;
}

bool Subproblem::minimize(const Limits& limits, Random& random, const Executor& executor) {
  const double error_ratio = std::max(std::pow(limits.relative_error, 2), kNegligibleRatio);
  double margin = std::numeric_limits<double>::infinity();
  double total_decrease = 0.0;
  for (int count = 0; count < kMaxSweeps && hessian_.work < limits.max_work; ++count) {
    executor.check_cancelled();
    random.shuffle(order_);
    const SweepResult result = sweep(margin, executor);
    if (result.max_violation <= limits.max_violation) return true;
    margin = result.max_violation;
    const double decrease = result.decrease + accelerate(executor);
    total_decrease += decrease;
    if (!(kRemainderRatio * decrease > error_ratio * total_decrease)) return true;
  }
  return false;
}

}  // namespace swiftmargin::proximal_newton

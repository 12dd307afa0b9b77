#include "solvers/proximal_newton/gram_hessian.hpp"

#include <limits>
#include <numeric>
#include <utility>

#include "solvers/proximal_newton/active_set.hpp"

namespace swiftmargin::proximal_newton {

GramHessian::GramHessian(const IncrementalGram& gram, CholeskyFactor& factor)
    : gram_(gram), factor_(factor), product_(Vector::Zero(gram.get_means().size())) {
  total_curvature = gram.get_scale() * gram.get_total_curvature();
  uncentered_diagonal = gram.get_scale() * gram.get_uncentered_diagonal();
  means = gram.get_means();
}

void GramHessian::sweep(std::span<const Index> order, const StepRule& rule, std::span<Visit> visits,
                        const Executor& /*executor*/) {
  for (Index index = 0; index < std::ssize(order); ++index) {
    const double product = product_[order[index]];
    visits[index] = {product, rule(order[index], product)};
    if (visits[index].change != 0.0) add_change(order[index], visits[index].change);
  }
}

void GramHessian::add_change(Index coordinate, double change) {
  product_ += (gram_.get_scale() * change) * gram_.get_column(coordinate);
  work += 20.0 + (0.25 * static_cast<double>(product_.size()));
}

Vector GramHessian::solve(const Vector& ridge, const Vector& rhs, const Executor& executor) {
  std::vector<Index> coordinates(rhs.size());
  std::iota(coordinates.begin(), coordinates.end(), Index{0});
  const auto plan = factor_.create_plan(gram_, std::move(coordinates), ridge);
  Vector solution = Vector::Constant(rhs.size(), std::numeric_limits<double>::quiet_NaN());
  if (factor_.update(plan, gram_, ridge, executor)) {
    solution(plan.coordinates) = factor_.solve(rhs(plan.coordinates));
  }
  return solution;
}

FaceStep GramHessian::accelerate(const Face& face, const Executor& executor) {
  std::vector<Index> coordinates;
  for (Index coordinate = 0; coordinate < face.weights.size(); ++coordinate) {
    if (face.weights[coordinate] != 0.0) coordinates.push_back(coordinate);
  }
  const auto size = std::ssize(coordinates);
  if (size == 0) return {};
  const auto plan = factor_.create_plan(gram_, std::move(coordinates), face.ridge);
  if (work - work_after_last_face_ < plan.work) return {};
  work_after_last_face_ = work += plan.work;
  if (!factor_.update(plan, gram_, face.ridge, executor)) return {};

  const std::vector<Index>& support = plan.coordinates;
  const auto [change, decrease, step_count] = minimize_by_active_set(
      factor_, face.gradient(support) + product_(support), face.weights(support), size, executor);
  work += 0.5 * static_cast<double>(step_count * size * size);
  FaceStep result{Vector::Zero(face.weights.size()), decrease};
  for (Index index = 0; index < size; ++index) add_change(support[index], change[index]);
  result.change(support) = change;
  work_after_last_face_ = work;
  return result;
}

}  // namespace swiftmargin::proximal_newton

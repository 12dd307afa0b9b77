#include "training/solver_selection.hpp"

#include <algorithm>

#include "problem/conditioning.hpp"
#include "solvers/dual_ascent/factory.hpp"
#include "solvers/many_labels/factory.hpp"
#include "solvers/newton/newton_solver.hpp"
#include "solvers/proximal_newton/factory.hpp"
#include "solvers/ridge/ridge_solver.hpp"

namespace swiftmargin {
namespace {

constexpr double kMaxSeparableAspectRatio = 20.0;

/// The epochs after which the dual solver has usually converged or stalled.
constexpr double kProbeEpochs = 25.0;

/// Below this much work, changing solvers cannot save a noticeable time.
constexpr double kMinFallbackCost = 2e7;

Index count_groups(Index problem_count, Index max_group_size, Index n_threads) {
  if (max_group_size == kUnlimitedGroupSize) return 1;
  // A fused visit costs about two single ones, so a thread needs more problems than that.
  if (max_group_size == 1 || problem_count <= 2 * n_threads) return problem_count;
  const Index round_size = max_group_size * n_threads;
  return n_threads * ((problem_count + round_size - 1) / round_size);
}

Index choose_group_size(const SolverFactory& factory, const ProblemSet& problems,
                        Index problem_count, const FitOptions& options, int n_threads) {
  const Index max_size = factory.get_max_group_size(problems, options.criteria.tol);
  const Index group_count = count_groups(problem_count, max_size, n_threads);
  return (problem_count + group_count - 1) / group_count;
}

/// Starts with the cheaper solver, and switches once its remaining work exceeds the other's cost.
std::vector<SolverStage> order_iterative_solvers(const ProblemSet& problems, Index dual_group_size,
                                                 double dual_work, double newton_work) {
  const SolverFactory* dual = &dual_ascent::kDualAscentFactory;
  const SolverFactory* newton = &newton::kNewtonFactory;
  if (dual_work < newton_work) return {{dual, newton_work}, {newton}};
  // Newton's method is slow where the support rows keep changing, as on separable data. That needs
  // a low ratio of rows to columns, and the dual solver is then far faster than its estimate.
  if (get_loss_info(problems.loss()).has_constant_curvature ||
      compute_aspect_ratio(problems) > kMaxSeparableAspectRatio) {
    return {{newton}};
  }
  const double row_count = problems.get_shared_summary().row_count;
  const double probe_work = kProbeEpochs * row_count *
                            dual_ascent::estimate_visit_work(problems, dual_group_size) /
                            static_cast<double>(dual_group_size);
  if (newton_work > std::max(probe_work, 0.1 * kMinFallbackCost) &&
      !dual_ascent::has_low_numerical_rank(problems))
    return {{dual, newton_work}, {newton}};
  const double budget = std::max(2.0 * newton_work, kMinFallbackCost);
  return {{newton, budget}, {dual, budget}, {newton}};
}

/// The direct solver's work is known, whereas `dual_work` assumes a well-conditioned problem.
void insert_ridge_stage(std::vector<SolverStage>& stages, double ridge_work, double dual_work,
                        double newton_work) {
  if (ridge_work >= newton_work) return;
  const bool follows_dual =
      stages.front().factory == &dual_ascent::kDualAscentFactory && ridge_work > 1.5 * dual_work;
  if (follows_dual) stages.front().fallback_cost = ridge_work;
  stages.insert(stages.begin() + (follows_dual ? 1 : 0), {&ridge::kRidgeFactory});
}

}  // namespace

std::vector<SpecializedStage> select_specialized_solvers(const ProblemSet& problems,
                                                         std::span<const Index> indices,
                                                         const FitOptions& options) {
  if (options.start != StartKind::kCold || options.solver != SolverChoice::kAuto ||
      !problems.targets().is_binary() || problems.penalty().has_l1_term() || indices.size() < 2) {
    return {};
  }
  const auto estimate_work = [&](const SolverFactory& factory) {
    return factory.estimate_work(
        problems, choose_group_size(factory, problems, std::ssize(indices), options, 1));
  };
  const double general_work = std::min(estimate_work(dual_ascent::kDualAscentFactory),
                                       estimate_work(newton::kNewtonFactory));
  std::vector<SpecializedStage> stages;
  for (auto& [factory, assigned] :
       many_labels::assign_problems(problems, indices, options.criteria.tol, general_work)) {
    stages.push_back({{factory, general_work}, std::move(assigned)});
  }
  return stages;
}

std::vector<SolverStage> select_solvers(const ProblemSet& problems, Index problem_count,
                                        const FitOptions& options, int n_threads) {
  if (problems.penalty().has_l1_term()) return {{&proximal_newton::kProximalNewtonFactory}};
  const SolverFactory& dual = dual_ascent::kDualAscentFactory;
  const SolverFactory& newton = newton::kNewtonFactory;
  if (options.solver == SolverChoice::kDual) return {{&dual}};
  if (options.solver == SolverChoice::kNewton) return {{&newton}};

  const auto get_group_size = [&](const SolverFactory& factory) {
    return choose_group_size(factory, problems, problem_count, options, n_threads);
  };
  const auto estimate_work = [&](const SolverFactory& factory) {
    return factory.estimate_work(problems, get_group_size(factory));
  };
  const double newton_work = estimate_work(newton);
  const double dual_work = estimate_work(dual);
  std::vector<SolverStage> stages =
      order_iterative_solvers(problems, get_group_size(dual), dual_work, newton_work);
  if (ridge::is_supported(problems)) {
    insert_ridge_stage(stages, estimate_work(ridge::kRidgeFactory), dual_work, newton_work);
  }
  return stages;
}

std::vector<std::vector<Index>> group_problems(std::span<const Index> indices, Index max_group_size,
                                               int n_threads) {
  const Index count = std::ssize(indices);
  const Index group_count = count_groups(count, max_group_size, n_threads);
  std::vector<std::vector<Index>> groups;
  groups.reserve(group_count);
  for (Index group = 0; group < group_count; ++group) {
    groups.emplace_back(indices.begin() + (count * group / group_count),
                        indices.begin() + (count * (group + 1) / group_count));
  }
  return groups;
}

}  // namespace swiftmargin

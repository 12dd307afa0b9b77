#include "solvers/many_labels/factory.hpp"

#include <algorithm>
#include <cmath>

#include "problem/conditioning.hpp"
#include "solvers/many_labels/screening.hpp"

namespace swiftmargin::many_labels {
namespace {

/// The weights are float32, which cannot reach a smaller gap.
constexpr double kMinTol = 1e-6;

/// With fewer problems, few labels are rare enough to have a small fraction of support rows.
constexpr Index kMinProblemCount = 32;
constexpr Index kMinLbfgsProblemCount = 3;
constexpr Index kGroupSize = Index{4} * kLanes;

/// With this many rows for each column, the dual is so degenerate that a primal method is faster.
constexpr double kMinTallAspectRatio = 16.0;

/// With fewer rows for each column, the classes are usually separable, which slows L-BFGS down.
constexpr double kMinLbfgsAspectRatio = 1.5;

/// L-BFGS must be estimated this much cheaper, since its number of passes is less predictable.
constexpr double kMaxLbfgsWorkRatio = 0.75;

/// With fewer columns, Newton's method with a Cholesky factor is faster.
constexpr Index kMinLbfgsColumns = 128;

/// On tall data, a label with a larger fraction of positive rows has too large a working set.
constexpr double kMaxTallPositiveFraction = 1e-3;

/// From this condition number on, the weights alone can put most negative rows beyond the margin.
constexpr double kMinConditionWithoutIntercept = 16.0;

/// The most positive rows for which a label's working set is small. Negative if it never is.
double compute_max_positive_count(const ProblemSet& problems) {
  const bool is_tall = compute_aspect_ratio(problems) >= kMinTallAspectRatio;
  const bool has_few_support_rows =
      get_loss_info(problems.loss()).has_sparse_duals &&
      (problems.penalty().intercept.is_fitted ||
       (!is_tall && estimate_condition_number(problems) >= kMinConditionWithoutIntercept));
  if (!has_few_support_rows || problems.matrix().is_dense()) return -1.0;
  // A label has from about 3 support rows for each positive one, if it is frequent, to 50.
  return problems.get_shared_summary().row_count *
         (is_tall ? kMaxTallPositiveFraction : std::pow(compute_max_support_fraction(problems), 3));
}

bool should_use_lbfgs(const ProblemSet& problems, Index problem_count, double general_work) {
  const LossInfo& loss = get_loss_info(problems.loss());
  if (!loss.is_smooth || problem_count < kMinLbfgsProblemCount) return false;
  // Few support rows make a label's Hessian unlike the shared preconditioner, and Newton's method
  // then reads only those rows.
  if (loss.has_sparse_duals && problems.size() >= kMinProblemCount) {
    return problem_count >= kLanes && compute_aspect_ratio(problems) >= kMinTallAspectRatio &&
           problems.matrix().n_columns >= kMinLbfgsColumns;
  }
  // On dense rows, that Hessian is also cheap to form by matrix products.
  if (loss.has_sparse_duals && problems.matrix().is_dense()) return false;
  return compute_aspect_ratio(problems) >= kMinLbfgsAspectRatio &&
         estimate_lbfgs_work(problems, problem_count) < kMaxLbfgsWorkRatio * general_work;
}

/// A single pass serves up to kLanes labels, and all threads then divide its rows.
Index get_max_group_size(const ProblemSet& problems, double /*tol*/) {
  return problems.size() <= kLanes ? kUnlimitedGroupSize : kGroupSize;
}

// `assign_problems` selects the first by its labels' frequencies, not by an estimate of its work.
const SolverFactory kWorkingSetFactory{&get_max_group_size, nullptr, &create_working_set_solver};
const SolverFactory kLbfgsFactory{&get_max_group_size, &estimate_lbfgs_work, &create_lbfgs_solver};

}  // namespace

double compute_max_support_fraction(const ProblemSet& problems) {
  // The more epochs a fit takes, the less the passes and the copies of a working set matter.
  return std::clamp(0.05 * std::sqrt(estimate_condition_number(problems)), 0.1, 0.4);
}

std::vector<Assignment> assign_problems(const ProblemSet& problems, std::span<const Index> indices,
                                        double tol, double general_work) {
  const Penalty& penalty = problems.penalty();
  if (std::ssize(indices) < kMinLbfgsProblemCount || tol < kMinTol || !penalty.is_uniform() ||
      !Screener::is_supported(problems)) {
    return {};
  }
  const double max_positive_count =
      std::ssize(indices) < kMinProblemCount ? -1.0 : compute_max_positive_count(problems);
  std::vector<Index> rare;
  std::vector<Index> frequent;
  for (const Index problem : indices) {
    const auto count = static_cast<double>(problems.targets().get_positive_rows(problem).size());
    (count <= max_positive_count ? rare : frequent).push_back(problem);
  }
  std::vector<Assignment> assignments;
  if (std::ssize(rare) >= kLanes) assignments.push_back({&kWorkingSetFactory, std::move(rare)});
  if (should_use_lbfgs(problems, std::ssize(frequent), general_work)) {
    assignments.push_back({&kLbfgsFactory, std::move(frequent)});
  }
  return assignments;
}

}  // namespace swiftmargin::many_labels

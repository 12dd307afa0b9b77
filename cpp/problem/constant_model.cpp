#include "problem/constant_model.hpp"

#include <array>
#include <cmath>
#include <optional>

#include "losses/registry.hpp"
#include "problem/intercept_search.hpp"
#include "problem/local_data_term.hpp"

namespace swiftmargin {
namespace {

double compute_slack(const Loss& loss, double score, double y) {
  return visit_loss(loss, [&](const auto& function) {
    return function.compute_slack(Pack<1>(score), Pack<1>(y))[0];
  });
}

/// The score that predicts a real target.
double apply_link(const Loss& loss, double y) {
  // exp(-750) is 0 in float64.
  return get_loss_info(loss).link == Link::kLog ? std::max(std::log(y), -750.0) : y;
}

/// A constant score with no loss on any row, if there is one.
std::optional<double> find_zero_loss_score(const ProblemSummary& summary) {
  const double lowest = summary.data.min_target;
  const double highest = summary.data.max_target;
  double score = 0.0;
  if (summary.penalty.intercept.is_free()) {
    score = get_loss_info(summary.loss).target_kind == TargetKind::kBinary
                ? -highest * compute_slack(summary.loss, 0.0, highest)
                : apply_link(summary.loss, 0.5 * (lowest + highest));
  }
  const bool has_zero_loss = compute_slack(summary.loss, score, lowest) >= 0.0 &&
                             compute_slack(summary.loss, score, highest) >= 0.0;
  return has_zero_loss ? std::optional(score) : std::nullopt;
}

/// Minimizes over the intercept, from rows whose cached scores all equal `start`, which is 0
/// unless the intercept is free.
template <class Differentiate, class SumLoss>
ConstantModel minimize_intercept(const ProblemSummary& summary, double start, Index batch_size,
                                 const Differentiate& differentiate, const SumLoss& sum_loss) {
  const Intercept& intercept = summary.penalty.intercept;
  const double l1_ratio = summary.penalty.l1_ratio;
  const double curvature = (1.0 - l1_ratio) * intercept.penalty;
  // An L1 term keeps b at 0, or else is linear on the side toward which the loss descends.
  bool is_zero = !intercept.is_fitted;
  double l1_slope = l1_ratio * std::sqrt(intercept.penalty);
  if (l1_slope > 0.0) {
    const double loss_slope = differentiate(std::array{0.0})[0].first;
    is_zero = std::abs(loss_slope) <= l1_slope;
    l1_slope = std::copysign(l1_slope, -loss_slope);
  }
  const auto differentiate_objective = [&](std::span<const double> shifts) {
    std::vector<LineDerivatives> results = differentiate(shifts);
    for (Index index = 0; index < std::ssize(shifts); ++index) {
      results[index] += {(curvature * (start + shifts[index])) + l1_slope, curvature};
    }
    return results;
  };
  double shift = 0.0;
  if (!is_zero) {
    shift = find_intercept_shift({differentiate_objective, get_loss_info(summary.loss).is_smooth,
                                  summary.get_score_scale(), summary.data.row_count, batch_size});
  }
  const double b = start + shift;
  return {b, sum_loss(GapQuery{.offset = b - start}) + summary.penalty.compute_value(0.0, b)};
}

/// With constant scores, each class reduces to one row with the class's total cost.
ConstantModel fit_binary_constant(const ProblemSummary& summary, const Executor& executor) {
  RowState classes(summary.loss, {0, 1});
  classes.targets[0] = -1.0;
  const DataSummary& data = summary.data;
  for (Index index = 0; index < 2; ++index) {
    // The floor keeps a class whose cost is lost to cancellation.
    classes.costs[index] =
        std::max(0.5 * (data.total_cost + (classes.targets[index] * data.weighted_target_sum)),
                 kUnitRoundoff * data.total_cost);
  }
  return minimize_intercept(
      summary, 0.0, 1,
      [&](std::span<const double> shifts) {
        return std::vector{classes.differentiate_intercept(shifts[0], executor)};
      },
      [&](const GapQuery& query) { return classes.sum_gap_terms(query, executor).loss; });
}

ConstantModel fit_real_constant(ProblemSummary summary, DataTerm& term, const Executor& executor) {
  if (summary.penalty.intercept.is_free()) {
    summary.constant.intercept =
        apply_link(summary.loss, summary.data.weighted_target_sum / summary.data.total_cost);
  }
  term.set_model(summary.create_constant_model(), Precision::kFloat64, executor);
  return minimize_intercept(
      summary, summary.constant.intercept, term.get_batch_size(),
      [&](std::span<const double> shifts) {
        return term.differentiate_intercept(shifts, executor);
      },
      [&](const GapQuery& query) { return term.sum_gap_terms(query, executor).loss; });
}

}  // namespace

double ProblemSummary::get_score_scale() const {
  if (get_loss_info(loss).link == Link::kLog) return 1.0;
  if (penalty.intercept.is_free() && data.max_target > data.min_target) {
    return 0.5 * (data.max_target - data.min_target);
  }
  return std::max(std::abs(data.min_target), std::abs(data.max_target));
}

Vector ProblemSummary::create_constant_model() const {
  Vector model = Vector::Zero(column_count + 1);
  model[column_count] = constant.intercept;
  return model;
}

void fit_constant_model(ProblemSummary& summary, DataTerm* term, const Executor& executor) {
  summary.constant = {};
  if (const auto score = find_zero_loss_score(summary)) {
    summary.constant.intercept = *score;
  } else if (get_loss_info(summary.loss).target_kind == TargetKind::kBinary) {
    summary.constant = fit_binary_constant(summary, executor);
  } else {
    summary.constant = fit_real_constant(summary, *term, executor);
  }
}

ProblemSummary summarize_problem(const ProblemSet& problems, Index problem,
                                 const Executor& executor) {
  ProblemSummary summary{problems.loss(),
                         problems.penalty(),
                         problems.matrix().n_columns,
                         problems.summarize(problem),
                         {}};
  std::optional<LocalDataTerm> term;
  if (!problems.targets().is_binary()) {
    term.emplace(problems, create_row_state(problems, problem), summary.data);
  }
  fit_constant_model(summary, term ? &*term : nullptr, executor);
  return summary;
}

}  // namespace swiftmargin

#include "problem/intercept_search.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "matrix/compensated.hpp"

namespace swiftmargin {
namespace {

constexpr int kMaxIterations = 200;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Newton's method on the derivative, safeguarded by a bracket.
double minimize_smooth(const InterceptObjective& objective) {
  double lower = -kInfinity;
  double upper = kInfinity;
  double shift = 0.0;
  double previous_step = kInfinity;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const LineDerivatives derivatives = objective.differentiate(std::array{shift})[0];
    if (derivatives.first == 0.0) break;
    (derivatives.first < 0.0 ? lower : upper) = shift;
    // The curvature of the logistic loss underflows far from its minimum.
    const double max_step = 4.0 * (objective.score_scale + std::abs(shift));
    double next = shift - std::clamp(derivatives.first / derivatives.second, -max_step, max_step);
    if (std::isnan(next) || next == shift) break;
    // On an exponential, Newton's steps have a constant length, and bisection is faster.
    const bool is_slow = std::abs(next - shift) > 0.9 * previous_step && upper - lower < kInfinity;
    if (next <= lower || next >= upper || is_slow) {
      next = 0.5 * (lower + upper);
      if (next == lower || next == upper) break;
    } else if (std::abs(derivatives.first) <= 1e-7 * derivatives.magnitude) {
      return next;  // Convergence is quadratic.
    }
    previous_step = std::abs(next - shift);
    shift = next;
  }
  return shift;
}

/// Brackets the point at which a monotone predicate of the derivative turns true.
struct Bracket {
  double lower = -kInfinity;
  double upper = kInfinity;

  void update(double shift, bool predicate_holds) {
    if (predicate_holds) {
      upper = std::min(upper, shift);
    } else {
      lower = std::max(lower, shift);
    }
  }

  [[nodiscard]] bool is_resolved(double score_scale) const {
    return upper - lower <=
           4.0 * kUnitRoundoff * std::max(score_scale, std::min(std::abs(lower), std::abs(upper)));
  }

  /// Point `index` of `count`: evenly spaced, or growing geometrically toward an open end.
  [[nodiscard]] double get_trial_point(Index index, Index count, double score_scale) const {
    const double growth = std::pow(4.0, static_cast<double>(index));
    if (std::isinf(upper)) return lower + (growth * (score_scale + std::abs(lower)));
    if (std::isinf(lower)) return upper - (growth * (score_scale + std::abs(upper)));
    return lower +
           ((upper - lower) * static_cast<double>(index + 1) / static_cast<double>(count + 1));
  }
};

/// Bisects for the two ends of the interval of minimizers, which share their evaluations.
double minimize_piecewise_linear(const InterceptObjective& objective) {
  Bracket left;
  Bracket right;
  std::vector<double> shifts{0.0};
  for (int iteration = 0; iteration < 2 * kMaxIterations; ++iteration) {
    const auto derivatives = objective.differentiate(shifts);
    for (Index index = 0; index < std::ssize(shifts); ++index) {
      const double error = bound_sum_error(objective.row_count) * derivatives[index].magnitude;
      left.update(shifts[index], derivatives[index].first >= -error);
      right.update(shifts[index], derivatives[index].first > error);
    }
    const Bracket& unresolved = left.is_resolved(objective.score_scale) ? right : left;
    if (unresolved.is_resolved(objective.score_scale)) {
      return 0.25 * ((left.lower + left.upper) + (right.lower + right.upper));
    }
    shifts.resize(objective.batch_size);
    for (Index index = 0; index < objective.batch_size; ++index) {
      shifts[index] =
          unresolved.get_trial_point(index, objective.batch_size, objective.score_scale);
    }
  }
  return 0.0;  // The scores are not finite.
}

}  // namespace

double find_intercept_shift(const InterceptObjective& objective) {
  return objective.is_smooth ? minimize_smooth(objective) : minimize_piecewise_linear(objective);
}

}  // namespace swiftmargin

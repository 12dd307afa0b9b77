#include "problem/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace swiftmargin {
namespace {

constexpr int kMaxBatches = 100;

/// The next trial when Newton's step leaves the bracket.
double split_bracket(double lower, double upper) {
  if (std::isinf(upper)) return 4.0 * lower;
  if (lower == 0.0) return std::min(0.1, std::sqrt(upper)) * upper;
  return upper > 4.0 * lower ? std::sqrt(lower * upper) : 0.5 * (lower + upper);
}

/// Appends `step_size`, then `count - 1` increasing, geometrically spaced points of the bracket.
void append_trials(std::vector<double>& trials, double step_size, double lower, double upper,
                   Index count) {
  trials.push_back(step_size);
  const double first = std::max(lower, step_size / 256.0);
  const double ratio = std::min(upper, 4.0 * step_size) / first;
  for (Index index = 1; index < count; ++index) {
    trials.push_back(first *
                     std::pow(ratio, static_cast<double>(index) / static_cast<double>(count)));
  }
}

}  // namespace

LineSearchResult search_step_size(DataTerm& term, const LineDerivatives& penalty, double objective,
                                  const Executor& executor) {
  const auto differentiate = [&](std::span<const double> step_sizes) {
    return term.differentiate_along_direction(step_sizes, executor);
  };
  return search_step_size(differentiate, term.get_batch_size(), penalty, objective);
}

LineSearchResult search_step_size(const LineFunction& differentiate, Index batch_size,
                                  const LineDerivatives& penalty, double objective) {
  double lower = 0.0;
  double upper = std::numeric_limits<double>::infinity();
  std::vector<double> trials{0.0};
  append_trials(trials, 1.0, lower, upper, batch_size);
  auto loss = differentiate(trials);
  const double initial_slope = loss.front().first + penalty.first;
  if (!(initial_slope < 0.0)) return {};

  const auto evaluate_around = [&](double step_size) {
    trials.clear();
    append_trials(trials, step_size, lower, upper, batch_size);
    loss = differentiate(trials);
  };
  // Along a direction of low curvature, a unit step can end far into a region where the loss is
  // flat.
  if (const double max_step = -4.0 * objective / initial_slope; max_step < 1.0)
    evaluate_around(max_step);

  // Newton's method on the derivative, which is increasing, safeguarded by a bracket.
  double previous_decrease = std::numeric_limits<double>::infinity();
  for (int batch = 0; batch < kMaxBatches; ++batch) {
    double step_size = 0.0;
    double next = 0.0;
    for (Index index = 0; index < std::ssize(trials); ++index) {
      if (trials[index] <= lower || trials[index] >= upper) continue;
      step_size = trials[index];
      const double slope = loss[index].first + penalty.first + (step_size * penalty.second);
      next = step_size - (slope / (loss[index].second + penalty.second));
      // Accept a short step that removes almost all of the slope. In a direction of low curvature,
      // continuing would inflate the weights, and the next Newton step removes the rest anyway.
      const bool is_slope_negligible = step_size < 1.0 && std::abs(slope) <= -1e-4 * initial_slope;
      if (is_slope_negligible || (std::abs(slope) <= -0.05 * initial_slope &&
                                  std::abs(next - step_size) <= 0.05 * step_size)) {
        lower = upper = step_size;
      }
      (slope < 0.0 ? lower : upper) = step_size;
    }
    // On an exponential, Newton's steps have a constant length, and splitting is faster.
    const double decrease = step_size - next;
    const bool is_slow = std::abs(decrease - previous_decrease) < 0.05 * decrease;
    previous_decrease = decrease;
    if (is_slow || !(next > lower && next < std::min(upper, 4.0 * step_size)))
      next = split_bracket(lower, upper);
    if (!(next > lower && next < upper)) break;
    evaluate_around(next);
  }
  return {.step_size = lower,
          .decrement = std::min(-0.5 * std::max(lower, 1.0) * initial_slope, objective)};
}

}  // namespace swiftmargin

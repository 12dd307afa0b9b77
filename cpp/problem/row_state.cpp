#include "problem/row_state.hpp"

#include <array>
#include <utility>

#include "base/random.hpp"
#include "losses/moreau_envelope.hpp"
#include "losses/registry.hpp"

namespace swiftmargin {
namespace {

constexpr int kWidth = 16;
using P = Pack<kWidth>;

/// Keeps the divisions by a padding row's zero cost finite.
constexpr double kMinCost = 1e-300;

/// Bounds the rounding error of a loss formula, in units of its arguments' magnitudes.
constexpr double kFormulaError = 8.0 * kUnitRoundoff;

P load_pack(const Eigen::ArrayXd& values, Index position) {
  return values.segment<kWidth>(position);
}

/// Calls `add_pack(loss, position, sums)` for each pack of rows, where `sums` is kCount packs, and
/// returns the total of each.
template <int kCount, class AddPack>
Pack<kCount> sum_packs(const RowState& state, const Executor& executor, const AddPack& add_pack) {
  const auto sum_chunk = [&](Index begin, Index end) {
    // The attributes go on the inner lambda, because gcc stops flattening at visit_loss.
    return visit_loss(state.loss, [&](const auto& loss) __attribute__((flatten, noinline)) {
      std::array<P, kCount> sums;
      sums.fill(P::Zero());
      for (Index position = begin; position < end; position += kWidth) {
        add_pack(loss, position, sums);
      }
      Pack<kCount> totals;
      for (int index = 0; index < kCount; ++index) totals[index] = sums[index].sum();
      return totals;
    });
  };
  return executor.sum_chunks(state.scores.size(), get_loss_info(state.loss).evaluation_work,
                             sum_chunk);
}

struct LossArguments {
  P score;
  P target;
};

/// The arguments for the score scale * s + offset. A translation-invariant loss gets the residual
/// and a target of 0, so that a large common offset costs no precision.
template <class Function>
LossArguments load_arguments(const RowState& state, Index position, double scale, double offset) {
  LossArguments arguments{scale * load_pack(state.scores, position),
                          load_pack(state.targets, position)};
  if constexpr (Function::kInfo.is_translation_invariant) {
    arguments.score -= std::exchange(arguments.target, P::Zero());
  }
  arguments.score += offset;
  if (state.score_tails.size() > 0)
    arguments.score += scale * load_pack(state.score_tails, position);
  return arguments;
}

/// The derivatives of the envelope if there is one, else of the loss.
template <class Function>
Derivatives<P> differentiate_pack(const Function& loss, const RowState& state, Index position,
                                  const P& score) {
  const P y = load_pack(state.targets, position);
  if (!state.has_envelope()) return loss.compute_derivatives(score, y);
  return compute_envelope_derivatives(loss, P(score + load_pack(state.envelope_offsets, position)),
                                      y, load_pack(state.smoothings, position));
}

/// The feasible t = theta / c after scaling.
template <class Function>
P load_dual_per_cost(const Function& loss, const RowState& state, Index position,
                     const DualScaling& scaling) {
  const P dual = load_pack(state.duals, position) / load_pack(state.costs, position).max(kMinCost);
  return loss.project_dual(
      P((scaling.positive * dual.max(0.0)) + (scaling.negative * dual.min(0.0))),
      load_pack(state.targets, position));
}

/// The magnitude of a target in the units of a score. Rounding in a formula acts like an error in
/// the score that is proportional to this.
template <class Function>
P compute_target_magnitude(const P& y) {
  if constexpr (Function::kInfo.link == Link::kLog) {
    // The constant covers the cancellation in exp(s) - y, and the rounding of a dual near y.
    return 8.0 + (is_positive(y) * y.max(1e-300).log().abs());
  } else {
    return y.abs();
  }
}

/// If a score's error is at most e, the errors of its loss and its Fenchel-Young gap are at most
/// e (max |l'| + |t|). l' is monotone, so its maximum is at an end of the interval.
double bound_rounding_error(const RowState& state, const GapQuery& query,
                            const Executor& executor) {
  const auto add_pack = [&]<class Function>(const Function& loss, Index position, auto& sums) {
    const auto [score, y] = load_arguments<Function>(state, position, query.scale, query.offset);
    const P error =
        (query.scale * ((state.score_error.per_norm * load_pack(state.norms, position)) +
                        state.score_error.constant)) +
        (kFormulaError *
         (score.abs() + compute_target_magnitude<Function>(y) + std::abs(query.offset)));
    const P slope = loss.compute_derivatives(P(score - error), y)
                        .first.abs()
                        .max(loss.compute_derivatives(P(score + error), y).first.abs());
    sums[0] += error * ((load_pack(state.costs, position) * slope) +
                        load_pack(state.duals, position).abs());
  };
  return sum_packs<1>(state, executor, add_pack)[0];
}

Eigen::ArrayXd gather(const Eigen::ArrayXd& values, std::span<const Index> positions, Index size,
                      double padding) {
  Eigen::ArrayXd selected(size);
  std::ranges::transform(positions, selected.data(), [&](Index index) { return values[index]; });
  selected.tail(size - std::ssize(positions)).setConstant(padding);
  return selected;
}

}  // namespace

RowState::RowState(Loss row_loss, std::vector<Index> row_indices)
    : loss(row_loss), rows(std::move(row_indices)) {
  const Index padded_size = kWidth * ((size() + kWidth - 1) / kWidth);
  targets.setOnes(padded_size);
  for (Eigen::ArrayXd* values : {&costs, &norms, &scores, &duals}) values->setZero(padded_size);
}

RowState RowState::select_rows(std::span<const Index> positions) const {
  RowState subset(loss, std::vector<Index>(positions.size()));
  for (Index index = 0; index < subset.size(); ++index) {
    const Index position = positions[index];
    subset.rows[index] = rows[position];
    subset.targets[index] = targets[position];
    subset.costs[index] = costs[position];
    subset.norms[index] = norms[position];
    subset.scores[index] = scores[position];
  }
  if (has_envelope()) {
    subset.envelope_offsets = gather(envelope_offsets, positions, subset.scores.size(), 0.0);
    subset.smoothings = gather(smoothings, positions, subset.scores.size(), 1.0);
  }
  return subset;
}

std::vector<Index> RowState::find_working_set(Index extra_count) const {
  return visit_loss(loss, [&](const auto& function) {
    const auto compute_slack = [&](Index position) {
      const double score = scores[position] + (has_envelope() ? envelope_offsets[position] : 0.0);
      return function.compute_slack(Pack<1>(score), Pack<1>(targets[position]))[0];
    };
    // A sample of the slacks gives the threshold.
    Random random(size());
    std::vector<double> sample(std::min<Index>(size() / 4, 2048));
    for (double& slack : sample) slack = compute_slack(random.draw_index(size()));
    const Index rank =
        (2 * std::ranges::count_if(sample, [](double slack) { return slack <= 0; })) +
        (extra_count * std::ssize(sample) / size()) + 4;
    std::vector<Index> positions;
    if (2 * rank > std::ssize(sample)) return positions;
    std::ranges::nth_element(sample, sample.begin() + rank);
    positions.resize(size());
    Index count = 0;
    for (Index position = 0; position < size(); ++position) {
      positions[count] = position;
      count += static_cast<Index>(compute_slack(position) <= sample[rank]);
    }
    positions.resize(4 * count > 3 * size() ? 0 : count);
    return positions;
  });
}

RowState RowState::sample_rows(Index count) const {
  const auto total = static_cast<double>(size());
  const auto compute_probability = [&](double class_size) {
    return std::min(
        1.0, static_cast<double>(count) * ((0.6 / total) + (0.2 / std::max(class_size, 1.0))));
  };
  const auto positive_count = static_cast<double>((targets.head(size()) > 0.0).count());
  const std::array probabilities{compute_probability(total - positive_count),
                                 compute_probability(positive_count)};
  Random random(size());
  std::vector<Index> positions(size());
  Index sample_size = 0;
  for (Index position = 0; position < size(); ++position) {
    positions[sample_size] = position;
    const double uniform =
        0x1p-53 * static_cast<double>(static_cast<Index>(random.draw_bits() >> 11U));
    sample_size += static_cast<Index>(uniform < probabilities[targets[position] > 0.0 ? 1 : 0]);
  }
  RowState sample = select_rows(std::span(positions).first(sample_size));
  for (Index position = 0; position < sample_size; ++position) {
    sample.costs[position] /= probabilities[sample.targets[position] > 0.0 ? 1 : 0];
  }
  return sample;
}

void RowState::set_envelope(const Envelope& envelope) {
  smoothings = (costs / envelope.max_curvature).max(std::max(envelope.min_smoothing, kMinCost));
  envelope_offsets.setZero(scores.size());
  if (!envelope.is_centered) return;
  envelope_offsets =
      -(smoothings * (duals / costs.max(kMinCost))) - (envelope.interior_margin * duals.sign());
}

EnvelopeSums RowState::update_duals(const Executor& executor) {
  curvatures.resize(scores.size());
  dual_tails.resize(0);
  const auto add_pack = [&](const auto& function, Index position, auto& sums) {
    const P score = load_pack(scores, position);
    const P cost = load_pack(costs, position);
    const auto [first, second] = differentiate_pack(function, *this, position, score);
    duals.segment<kWidth>(position) = -cost * first;
    curvatures.segment<kWidth>(position) = cost * second;
    if (!has_envelope()) return;
    const P offset = load_pack(envelope_offsets, position);
    const P smoothing = load_pack(smoothings, position);
    const P slack = function.compute_slack(P(score + offset), load_pack(targets, position));
    // Take the minimum of two loss estimates. |l'| max(-slack, 0) is too high where the loss decays
    // exponentially, and 2 * `envelope` includes the rounding error of `proximal_point`.
    const P proximal_point = score + offset - (smoothing * first);
    const P envelope = function.compute_value(proximal_point, load_pack(targets, position)) +
                       (0.5 * smoothing * first.square());
    sums[0] += cost * (first.abs() * positive_part<P>(-slack)).min(2.0 * envelope);
    sums[1] +=
        cost * first.abs().max(offset.abs() / smoothing) * (offset - (smoothing * first)).abs();
  };
  const Pack<2> sums = sum_packs<2>(*this, executor, add_pack);
  return {.loss = sums[0], .constraint_residual = sums[1]};
}

void RowState::correct_duals(const Eigen::ArrayXd& score_changes) {
  if (dual_tails.size() == 0) dual_tails.setZero(duals.size());
  for (Index position = 0; position < size(); ++position) {
    if (curvatures[position] == 0.0) continue;
    add_compensated_product(duals[position], dual_tails[position], -curvatures[position],
                            score_changes[position], 0.0);
    const Pack<1> dual(duals[position] / costs[position]);
    const double feasible = visit_loss(loss, [&](const auto& function) {
      return function.project_dual(dual, Pack<1>(targets[position]))[0];
    });
    if (feasible == dual[0]) continue;
    duals[position] = costs[position] * feasible;
    dual_tails[position] = curvatures[position] = 0.0;
  }
}

[[gnu::flatten]] DualSums RowState::sum_duals() const {
  using Quad = Pack<4>;
  std::array<Quad, 4> sums;
  sums.fill(Quad::Zero());
  for (Index position = 0; position < duals.size(); position += 4) {
    const Quad positive = duals.segment<4>(position).max(0.0);
    const Quad negative = positive - duals.segment<4>(position);
    sums[0] += positive;
    sums[1] += negative;
    sums[2] += positive * norms.segment<4>(position);
    sums[3] += negative * norms.segment<4>(position);
  }
  return {sums[0].sum(), sums[1].sum(), sums[2].sum(), sums[3].sum()};
}

CurvatureSums RowState::sum_curvatures() const {
  double total = 0.0;
  double trace = 0.0;
  double count = 0.0;
#pragma omp simd reduction(+ : total, trace, count) simdlen(8)
  for (Index position = 0; position < curvatures.size(); ++position) {
    const double curvature = curvatures.data()[position];
    total += curvature;
    trace += curvature * norms.data()[position] * norms.data()[position];
    count += curvature > 0.0 ? 1.0 : 0.0;
  }
  return {total, trace, count};
}

GapSums RowState::sum_gap_terms(const GapQuery& query, const Executor& executor) const {
  const auto add_pack = [&]<class Function>(const Function& function, Index position, auto& sums) {
    const auto [score, y] = load_arguments<Function>(*this, position, query.scale, query.offset);
    const P dual = load_dual_per_cost(function, *this, position, query.dual_scaling);
    sums[0] += load_pack(costs, position) * function.compute_value(score, y);
    sums[1] += load_pack(costs, position) * function.compute_fenchel_young_gap(score, y, dual);
  };
  const Pack<2> totals = sum_packs<2>(*this, executor, add_pack);
  GapSums sums{.loss = totals[0], .fenchel_young_gap = totals[1]};
  if (query.bounds_rounding_error)
    sums.rounding_error = bound_rounding_error(*this, query, executor);
  for (Index position = 0; position < size() && sums.min_margin > 0.0; ++position) {
    const double score = (query.scale * scores[position]) + query.offset;
    sums.min_margin = std::min(sums.min_margin, targets[position] * score);
  }
  return sums;
}

LineDerivatives RowState::differentiate_along(const Eigen::ArrayXd& score_changes, double step_size,
                                              const Executor& executor) const {
  const auto add_pack = [&](const auto& function, Index position, auto& sums) {
    const P change = load_pack(score_changes, position);
    const P score = load_pack(scores, position) + (step_size * change);
    const auto [first, second] = differentiate_pack(function, *this, position, score);
    sums[0] += load_pack(costs, position) * change * first;
    sums[1] += load_pack(costs, position) * change.square() * second;
  };
  const Pack<2> sums = sum_packs<2>(*this, executor, add_pack);
  return {.first = sums[0], .second = sums[1]};
}

LineDerivatives RowState::differentiate_intercept(double shift, const Executor& executor) const {
  const auto add_pack = [&]<class Function>(const Function& function, Index position, auto& sums) {
    const auto [score, y] = load_arguments<Function>(*this, position, 1.0, shift);
    const auto [first, second] = function.compute_derivatives(score, y);
    sums[0] += load_pack(costs, position) * first;
    sums[1] += load_pack(costs, position) * second;
    sums[2] += load_pack(costs, position) * first.abs();
  };
  const Pack<3> sums = sum_packs<3>(*this, executor, add_pack);
  return {.first = sums[0], .second = sums[1], .magnitude = sums[2]};
}

}  // namespace swiftmargin

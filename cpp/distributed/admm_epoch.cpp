#include "distributed/admm_epoch.hpp"

#include <utility>

#include "losses/registry.hpp"
#include "matrix/shuffle.hpp"
#include "problem/local_data_term.hpp"
#include "solvers/dual_ascent/epoch.hpp"

namespace swiftmargin::distributed {
namespace {

using P = Pack<1>;

/// A row with a zero dual is inactive while its score is this far inside the zero-loss region.
constexpr double kShrinkingThreshold = 0.05;

/// A coordinate update; see dual_ascent/epoch.hpp.
class AdmmUpdate {
 public:
  using Message = P;

  AdmmUpdate(const RowState& state, const InverseMetric& metric, const LocalIterate& iterate)
      : loss_(state.loss), rows_(iterate.duals.size()), metric_(metric), iterate_(iterate) {
    for (Index position = 0; position < state.size(); ++position) {
      const Index row = state.rows[position];
      rows_[row] = {state.targets[position], state.costs[position], metric.row_projections[row],
                    metric.coordinate_curvatures[row]};
    }
  }

  void prefetch(Index row) const {
    __builtin_prefetch(&rows_[row]);
    __builtin_prefetch(&iterate_.duals[row]);
  }

  template <class Stream>
  [[nodiscard]] P compute_product(const Stream& stream) const {
    return P(stream.dot(static_cast<const double*>(iterate_.model.data())));
  }

  [[gnu::noinline, gnu::flatten]] P take_step(Index index, const P& product) {
    const RowConstants& row = rows_[index];
    double& dual = iterate_.duals[index];
    const P score = product + (iterate_.model.back() - (metric_.rank_one_coefficient *
                                                        row.projection * iterate_.projection));
    const P dual_over_cost = visit_loss(loss_, [&](const auto& loss) -> P {
      return loss.compute_dual_step(score, P(row.target), P(dual / row.cost),
                                    P(row.cost * row.curvature));
    });
    const double previous = std::exchange(dual, row.cost * dual_over_cost[0]);
    const double change = dual - previous;
    iterate_.model.back() += change * metric_.inverse_diagonal.back();
    iterate_.projection += change * row.projection;
    return P(change);
  }

  template <class Row>
  void add_row(const Row& row, const P& multiple) const {
    const double change = multiple[0];
    const double* const inverse_diagonal = metric_.inverse_diagonal.data();
    double* const model = iterate_.model.data();
#pragma omp simd if (Row::kDense)
    for (Index entry = 0; entry < row.size; ++entry) {
      model[row.column(entry)] += change * row.values[entry] * inverse_diagonal[row.column(entry)];
    }
  }

 private:
  struct RowConstants {
    double target, cost, projection, curvature;
  };

  Loss loss_;
  AlignedVector<RowConstants> rows_;
  InverseMetric metric_;
  LocalIterate iterate_;
};

std::vector<Index> select_active_set(const RowState& state) {
  std::vector<Index> rows;
  visit_loss(state.loss, [&](const auto& loss) {
    for (Index position = 0; position < state.size(); ++position) {
      const P slack = loss.compute_slack(P(state.scores[position]), P(state.targets[position]));
      const bool is_inactive = state.duals[position] == 0.0 && slack[0] > kShrinkingThreshold;
      if (!is_inactive) rows.push_back(state.rows[position]);
    }
  });
  return rows;
}

}  // namespace

EpochSummary run_admm_epoch(const ProblemSet& problems, Index problem, const InverseMetric& metric,
                            std::span<const double> consensus_model, const LocalIterate& iterate,
                            std::uint64_t seed, const Executor& executor) {
  LocalDataTerm term(problems, create_row_state(problems, problem), problems.get_shared_summary());
  RowState& state = term.state();
  const auto load_duals = [&] {
    std::ranges::transform(state.rows, state.duals.data(),
                           [&](Index row) { return iterate.duals[row]; });
  };
  load_duals();
  term.set_model(Vector::Map(consensus_model.data(), std::ssize(consensus_model)),
                 Precision::kFloat64, executor);
  const GapSums gap_terms = state.sum_gap_terms({}, executor);

  const std::vector<Index> active_set = select_active_set(state);
  AdmmUpdate update(state, metric, iterate);
  Random random(seed);
  visit_shuffled(problems.matrix(), active_set, random, [&](RowIndices order) {
    dual_ascent::run_serial_epoch(problems.matrix(), order, update, executor);
  });
  load_duals();
  return {gap_terms, state.sum_duals(), static_cast<double>(state.size() + std::ssize(active_set))};
}

}  // namespace swiftmargin::distributed

#pragma once

#include <cmath>

#include "solvers/dual_ascent/dual_state.hpp"
#include "solvers/momentum/paired_vectors.hpp"
#include "solvers/momentum/three_sequence.hpp"

namespace swiftmargin::dual_ascent {

/// The paper's accelerated update on the active duals, from one restart to the next.
///
/// A random coordinate's gradient satisfies the strong growth condition with rho = n. With each
/// coordinate scaled by its own curvature and a proximal step on v, Theorem 1 is then the APCG
/// method of Lin, Lu and Xiao (2014). The state's duals and their sum serve as p until `finish`.
template <int kLanes>
class ApcgCycle {
 public:
  using P = Pack<kLanes>;
  using Scalar = typename DualState<kLanes>::Scalar;
  using Element = typename DualState<kLanes>::Element;

  /// `mu` is the dual's strong concavity in those scaled coordinates, below 1 / 4. `epoch_count` is
  /// at most a few times 1 / sqrt(mu), so u never needs rescaling.
  ApcgCycle(DualState<kLanes>& state, double mu, Index epoch_count)
      : state_(state),
        weights_(state.weights.size(), state.problems.matrix().is_dense()),
        column_scales_(state.columns.get_scales().empty() ? nullptr
                                                          : state.columns.get_scales().data()),
        u_(state.rows.size()),
        u_coordinates_(state.columns.coordinates.size(), P::Zero()),
        remaining_epochs_(epoch_count) {
    const auto active_count = static_cast<double>(state.active_rows.size());
    sequence_.schedule = Schedule::create_strongly_convex(active_count, mu, 1.0 / active_count);
    for (Index column = 0; column < weights_.size(); ++column) {
      weights_.p(column) = state.weights[column];
    }
    state.update_multipliers();
  }

  [[nodiscard]] bool is_complete() const { return remaining_epochs_ == 0; }

  void run_epoch(const Executor& executor) {
    state_.run_epoch(*this, executor);
    --remaining_epochs_;
  }

  // A cycle is a coordinate update: see epoch.hpp.
  using Message = typename PairedVectors<Element>::Pair;

  void prefetch(Index index) const {
    state_.prefetch(index);
    __builtin_prefetch(&u_[index]);
  }

  template <class Stream>
  [[nodiscard]] Message compute_product(const Stream& stream) const {
    return weights_.dot_both(stream);
  }

  [[gnu::noinline, gnu::flatten]] Message take_step(Index index, const Message& products) {
    const ThreeSequence::Step step = sequence_.advance();
    const P product = convert<double>(weights_.combine(products, step.zeta_factor));
    const P gradient_step = update_dual(index, product, step);
    return weights_.make_pair(convert<Scalar>(P(step.p_factor * gradient_step)),
                              convert<Scalar>(P(step.u_factor * gradient_step)));
  }

  template <class Row>
  void add_row(const Row& row, const Message& multiples) {
    const Element p_multiple = multiples.template head<kLanes>();
    const Element u_multiple = multiples.template tail<kLanes>();
    if (column_scales_ != nullptr) {
      weights_.add(ScaledRow(row, column_scales_), p_multiple, u_multiple);
    } else {
      weights_.add(row, p_multiple, u_multiple);
    }
  }

  /// Writes the iterate w = p + get_w_factor() * u to the state.
  void finish() {
    const double factor = sequence_.get_w_factor();
    state_.visit_loss([&](const auto& loss) {
      for (const Index index : state_.active_rows) {
        auto& row = state_.rows[index];
        row.dual = loss.project_dual(P(row.dual + (factor * u_[index])), state_.get_target(row));
      }
    });
    state_.dual_sum += factor * u_sum_;
    for (Index index = 0; index < std::ssize(u_coordinates_); ++index)
      state_.columns.coordinates[index] += factor * u_coordinates_[index];
    for (Index column = 0; column < weights_.size(); ++column) {
      state_.weights[column] =
          weights_.p(column) + (static_cast<Scalar>(factor) * weights_.u(column));
    }
    state_.rounding_error_bound.setConstant(std::numeric_limits<double>::infinity());
  }

 private:
  /// Updates a row's p and u, and returns eta g for its theta.
  P update_dual(Index index, const P& product, const ThreeSequence::Step& step) {
    auto& row = state_.rows[index];
    P& u = u_[index];
    const P cost = state_.get_cost(row);
    const P score = product + state_.get_score_offset(index) +
                    (step.zeta_factor * ((state_.augmentation_weight * u_sum_) +
                                         state_.columns.multiply_features(index, u_coordinates_)));
    const P center = row.dual + (step.center_factor * u);
    const P v = state_.template visit_loss<P>([&](const auto& loss) __attribute__((flatten)) -> P {
      // The conjugate's strong convexity counts as part of the smooth term, so its gradient is
      // taken at zeta, and it is subtracted from the proximal step.
      const double convexity = 1.0 / loss.get_smoothness();
      const P curvature = (cost * (row.squared_norm + state_.augmentation_weight)) + convexity;
      return estimate_dual_step(
          loss, P(score + (convexity * (step.zeta_factor - step.center_factor) * u)),
          state_.get_target(row), center, P((curvature / step.gamma) - convexity));
    });
    const P gradient_step = (center - v) / step.gamma;
    row.dual += step.p_factor * gradient_step;
    u += step.u_factor * gradient_step;
    state_.dual_sum += step.p_factor * cost * gradient_step;
    u_sum_ += step.u_factor * cost * gradient_step;
    state_.columns.add_features(index, step.p_factor * cost * gradient_step,
                                state_.columns.coordinates);
    state_.columns.add_features(index, step.u_factor * cost * gradient_step, u_coordinates_);
    return cost * gradient_step;
  }

  DualState<kLanes>& state_;
  PairedVectors<Element> weights_;
  const double* column_scales_;
  Buffer<P> u_;
  alignas(64) P u_sum_ = P::Zero();  ///< Aligned to avoid false sharing.
  std::vector<P> u_coordinates_;     ///< The part of u in the dominant columns.
  ThreeSequence sequence_;
  Index remaining_epochs_;
};

}  // namespace swiftmargin::dual_ascent

#pragma once

#include "solvers/dual_ascent/dual_state.hpp"
#include "solvers/dual_ascent/row_parallel_epoch.hpp"

namespace swiftmargin::dual_ascent {

/// The rows' terms of the objective and of the gap, lane by lane.
template <class P>
struct LaneSums {
  P loss = P::Zero();
  P fenchel_young_gap = P::Zero();

  template <class Function>
  void add_row(const Function& function, const P& score, const P& y, const P& dual, const P& cost) {
    loss += cost * function.compute_value(score, y);
    fenchel_young_gap += cost * function.compute_fenchel_young_gap(score, y, dual);
  }
};

/// Maximizes the dual in each active row's coordinate, in a new random order, with shrinking
/// (Hsieh et al., 2008). It is a coordinate update: see epoch.hpp.
template <int kLanes>
class CoordinateAscentEpoch {
 public:
  using P = Pack<kLanes>;
  using Scalar = typename DualState<kLanes>::Scalar;
  using Message = typename DualState<kLanes>::Element;

  explicit CoordinateAscentEpoch(DualState<kLanes>& state)
      : weights_(state.weights.data()),
        column_scales_(state.columns.get_scales().empty() ? nullptr
                                                          : state.columns.get_scales().data()),
        state_(state) {
    // The sums only schedule the gap checks, and transcendental functions would dominate a step.
    if (get_loss_info(state.problems.loss()).evaluation_work > 1.0) {
      sampling_interval_ =
          static_cast<int>(std::clamp<Index>(std::ssize(state.active_rows) / kMinSampleSize, 1, 8));
    }
  }

  /// Returns estimates of the rows' sums, each row scored just before its own step.
  LaneSums<P> run(const Executor& executor) {
    state_.update_multipliers();
    std::vector<std::uint8_t> is_shrunk(state_.rows.size());
    is_shrunk_ = is_shrunk;
    dual_sum_ = state_.dual_sum;
    visit_active_rows(executor);
    state_.dual_sum = dual_sum_;
    state_.inactive_loss += shrunk_loss_;
    add_rounding_error();
    // With a proximal term, `squared_norm_change_` is not in the penalty's norm.
    if (!state_.columns.is_active()) state_.squared_weight_norm += squared_norm_change_;
    std::erase_if(state_.active_rows, [&](Index index) { return is_shrunk[index] != 0; });
    // With a factor of 0.5 or less, shrunk rows re-enter the active set, which costs two epochs.
    state_.shrinking_threshold = 1.5 * (squared_gradients_ / step_count_.max(1.0)).sqrt();
    sums_.loss += state_.inactive_loss;
    return sums_;
  }

  /// A lower bound on the epoch's increase of the dual objective.
  [[nodiscard]] const P& get_dual_increase() const { return dual_increase_; }

  void prefetch(Index index) const { state_.prefetch(index); }

  template <class Stream>
  [[nodiscard]] Message compute_product(const Stream& stream) const {
    return stream.dot(weights_);
  }

  [[gnu::noinline, gnu::flatten]] Message take_step(Index index, const Message& row_product) {
    auto& row = state_.rows[index];
    const P product = convert<double>(row_product);
    const P score = product + state_.get_score_offset(index, dual_sum_);
    const P y = state_.get_target(row);
    const P cost = state_.get_cost(row);
    const P curvature = cost * (row.squared_norm + state_.augmentation_weight);
    const P step =
        state_.template visit_loss<P>([&](const auto& loss) __attribute__((flatten)) -> P {
          const P dual = estimate_dual_step(loss, score, y, row.dual, curvature);
          const P change = dual - row.dual;
          if (is_zero(change) && state_.can_shrink(loss, row, score, state_.shrinking_threshold)) {
            shrunk_loss_ += cost * loss.compute_value(score, y);
            is_shrunk_[index] = 1;
            return P::Zero();
          }
          if (--steps_until_sample_ == 0) {
            steps_until_sample_ = sampling_interval_;
            sums_.add_row(loss, score, y, row.dual, P(sampling_interval_ * cost));
          }
          const P gradient = change * (curvature + (1.0 / loss.get_smoothness()));
          squared_gradients_ += gradient.square();
          dual_increase_ += 0.5 * cost * change * gradient;
          step_count_ += is_positive<P>(change.abs());
          row.dual = dual;
          return cost * change;
        });
    dual_sum_ += step;
    state_.columns.add_features(index, step, state_.columns.coordinates);
    squared_norm_change_ += step * ((2.0 * product) + (step * row.squared_norm));
    path_length_ += std::sqrt(row.squared_norm) * step.abs();
    return convert<Scalar>(step);
  }

  template <class Row>
  void add_row(const Row& row, const Message& multiple) {
    if (column_scales_ != nullptr) {
      add_scaled(ScaledRow(row, column_scales_), multiple, weights_);
    } else if constexpr (kLanes > 1) {
      written_norms_ += convert<double>(add_scaled_with_norm(row, multiple, weights_));
    } else {
      add_scaled(row, multiple, weights_);
    }
  }

  // For RowParallelEpoch.
  [[nodiscard]] CoordinateAscentEpoch create_replica(Message* weights) const {
    CoordinateAscentEpoch replica = *this;
    replica.weights_ = weights;
    return replica;
  }

  void record_remote_step(const Message& multiple) { dual_sum_ += convert<double>(multiple); }

  void merge_replica(const CoordinateAscentEpoch& replica) {
    sums_.loss += replica.sums_.loss;
    sums_.fenchel_young_gap += replica.sums_.fenchel_young_gap;
    shrunk_loss_ += replica.shrunk_loss_;
    squared_gradients_ += replica.squared_gradients_;
    squared_norm_change_ += replica.squared_norm_change_;
    dual_increase_ += replica.dual_increase_;
    step_count_ += replica.step_count_;
    path_length_ += replica.path_length_;
    // A dense step is also rounded in the difference of a replica's weights, and when that is
    // added.
    writes_per_step_ = 4.0;
  }

 private:
  static constexpr Index kMinSampleSize = 2000;

  void visit_active_rows(const Executor& executor) {
    if constexpr (kLanes == 1) {
      if (state_.row_split.worker_count > 1 &&
          should_split_rows(state_.problems, std::ssize(state_.active_rows))) {
        const Matrix& matrix = state_.problems.matrix();
        RowParallelEpoch epoch(matrix, state_.row_split, *this, state_.weights.span());
        visit_shuffled(matrix, state_.active_rows, state_.random,
                       [&](RowIndices order) { epoch.visit_rows(order, executor); });
        return epoch.merge_replicas();
      }
    }
    state_.run_epoch(*this, executor);
  }

  /// Each step rounds its increments, and then each weight that it writes.
  void add_rounding_error() {
    constexpr double kEpsilon = std::numeric_limits<Scalar>::epsilon();
    state_.weight_norm_bound += path_length_;
    if (kLanes == 1 || column_scales_ != nullptr)
      written_norms_ = writes_per_step_ * step_count_ * state_.weight_norm_bound;
    state_.rounding_error_bound += kEpsilon * ((4.0 * path_length_) + written_norms_);
  }

  // Other threads read the first two, so alignas separates them from the rest (false sharing).
  Message* weights_;
  const double* column_scales_;
  alignas(64) DualState<kLanes>& state_;
  std::span<std::uint8_t> is_shrunk_;
  P dual_sum_ = P::Zero();
  P shrunk_loss_ = P::Zero();
  double writes_per_step_ = 1.0;
  LaneSums<P> sums_;
  int sampling_interval_ = 1;
  int steps_until_sample_ = 1;
  P squared_gradients_ = P::Zero();
  P squared_norm_change_ = P::Zero();
  P dual_increase_ = P::Zero();
  P step_count_ = P::Zero();
  P path_length_ = P::Zero();    ///< The sum of the steps' norms in weight space.
  P written_norms_ = P::Zero();  ///< The sum of the norms of the weights that each step wrote.
};

}  // namespace swiftmargin::dual_ascent

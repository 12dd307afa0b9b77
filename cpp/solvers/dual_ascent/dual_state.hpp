#pragma once

#include <array>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "losses/registry.hpp"
#include "matrix/scaled_row.hpp"
#include "matrix/shuffle.hpp"
#include "solvers/dual_ascent/factory.hpp"
#include "solvers/dual_ascent/feature_parallel_epoch.hpp"
#include "solvers/dual_ascent/preconditioned_columns.hpp"
#include "solvers/dual_ascent/row_split.hpp"
#include "solvers/penalized_solver.hpp"

namespace swiftmargin::dual_ascent {

/// The duals of kLanes problems, and the weights w = X' theta / h that every epoch keeps current.
///
/// The intercept is b = lagrange_multiplier + augmentation_weight * (sum of theta). That is exact
/// for a penalized intercept, with no multiplier. For a free one it is an augmented Lagrangian:
/// setting the multiplier to b after each epoch drives the sum to zero.
template <int kLanes>
struct DualState {
  using P = Pack<kLanes>;

  /// Fused weights are float32, so that 16 lanes of a column fill one cache line.
  using Scalar = std::conditional_t<kLanes == 1, double, float>;
  using Element = Pack<kLanes, Scalar>;

  /// All that a coordinate step needs of its row, adjacent in memory.
  struct Row {
    P dual;  ///< t = theta / cost
    Element target;
    double weight;
    double squared_norm;
  };

  DualState(const SolverInput& input, const Executor& executor)
      : problems(input.problems),
        lane_count(static_cast<int>(input.problem_indices.size())),
        rows(problems.data().n_rows()),
        columns(problems, executor),
        active_rows(problems.rows().begin(), problems.rows().end()),
        random(input.seed) {
    // Unused lanes repeat the last problem.
    for (int lane = 0; lane < kLanes; ++lane) {
      problem_indices[lane] = input.problem_indices[std::min(lane, lane_count - 1)];
    }
    load_rows();
    update_squared_norms(executor);
    Buffer<P> start = load_warm_start(input, executor);
    allocate_weights(input);
    if (start.size() > 0) {
      assign_weights(start);
    } else if (has_free_intercept()) {
      for (int lane = 0; lane < kLanes; ++lane) {
        lagrange_multiplier[lane] = input.summaries[problem_indices[lane]].constant.intercept;
      }
    }
    if constexpr (kLanes == 1) {
      const int shard_count =
          choose_shard_count(problems.data(), problems.rows(), executor.n_threads());
      if (shard_count > 1) {
        column_split = &problems.data().get_column_split(shard_count, executor);
      } else if (!columns.get_dominant()) {
        row_split = choose_row_split(problems, augmentation_weight, executor.n_threads());
      }
    }
  }

  /// Like the free function, but compiles `action` only for the losses that kLanes supports.
  template <class Result = void, class Action>
  [[gnu::always_inline]] Result visit_loss(const Action& action) const {
    return swiftmargin::visit_loss(problems.loss(),
                                   [&]<class Function>(const Function& loss)
                                       __attribute__((always_inline)) -> Result {
                                         if constexpr (kLanes == 1 || can_fuse(Function::kInfo)) {
                                           return action(loss);
                                         } else {
                                           __builtin_unreachable();
                                         }
                                       });
  }

  /// Visits the active rows in a new random order.
  template <class CoordinateUpdate>
  void run_epoch(CoordinateUpdate& update, const Executor& executor) {
    const Matrix& matrix = problems.matrix();
    visit_shuffled(matrix, active_rows, random, [&](RowIndices order) {
      executor.check_cancelled();
      if constexpr (kLanes == 1) {
        if (column_split != nullptr) {
          return run_feature_parallel_epoch(matrix, *column_split, order, update, executor);
        }
      }
      run_serial_epoch(matrix, order, update, executor);
    });
  }

  [[nodiscard]] static P get_target(const Row& row) { return convert<double>(row.target); }
  [[nodiscard]] P get_cost(const Row& row) const {
    if constexpr (kLanes == 1) {
      return row.target[0] > 0.0 ? P(row.weight * positive_factor) : P(row.weight);
    } else {
      const P is_positive = get_target(row).max(0.0);
      return row.weight * ((is_positive * positive_factor) + (1.0 - is_positive));
    }
  }
  [[nodiscard]] P get_intercept() const {
    return lagrange_multiplier + (augmentation_weight * dual_sum);
  }
  [[nodiscard]] bool has_free_intercept() const { return problems.penalty().intercept.is_free(); }

  /// Returns score - x . `weights` for row `index`: the intercept and the `columns` term.
  [[nodiscard]] P get_score_offset(Index index) const { return get_score_offset(index, dual_sum); }
  [[nodiscard]] P get_score_offset(Index index, const P& current_dual_sum) const {
    return lagrange_multiplier + (augmentation_weight * current_dual_sum) +
           columns.multiply_features(index, columns.coordinates);
  }

  /// The proximal-point step of the intercept and of the dominant columns.
  void update_multipliers() {
    if (has_free_intercept()) lagrange_multiplier = get_intercept();
    columns.recenter_dominant_columns();
  }

  /// Call it whenever the column scales change.
  void update_squared_norms(const Executor& executor) {
    const std::vector<double> scaled_norms =
        columns.is_active() ? columns.compute_squared_norms(executor) : std::vector<double>();
    const std::span<const double> norms =
        columns.is_active() ? scaled_norms : problems.squared_norms();
    const RowIndices indices = problems.rows();
    for (const Index index : indices) rows[index].squared_norm = norms[index];
    std::vector<double> sample(std::min<std::size_t>(indices.size(), 512));
    for (std::size_t k = 0; k < sample.size(); ++k)
      sample[k] = norms[indices[k * indices.size() / sample.size()]];
    typical_squared_norm = compute_typical_value(sample);
    const P intercept = get_intercept();
    choose_augmentation_weight();
    if (has_free_intercept()) lagrange_multiplier = intercept - (augmentation_weight * dual_sum);
    if (columns.is_active())
      rounding_error_bound.setConstant(std::numeric_limits<double>::infinity());
  }

  void prefetch(Index index) const {
    const auto* bytes = reinterpret_cast<const char*>(&rows[index]);
    for (std::size_t offset = 0; offset < sizeof(Row); offset += 64)
      __builtin_prefetch(bytes + offset);
  }

  /// Whether the row's duals would stay fixed if its scores moved by up to `threshold`.
  template <class Function>
  [[nodiscard]] bool can_shrink(const Function& loss, const Row& row, const P& score,
                                const P& threshold) const {
    if constexpr (Function::kInfo.has_sparse_duals) {
      const auto is_fixed = [&](const P& shifted_score) {
        return (loss.compute_dual_step(shifted_score, get_target(row), row.dual, P(P::Ones())) ==
                row.dual)
            .all();
      };
      return is_fixed(score - threshold) && is_fixed(score + threshold);
    } else {
      return false;
    }
  }

  /// A lane's weights, then its intercept.
  [[nodiscard]] Vector get_model(int lane) const {
    Vector model(weights.size() + 1);
    for (Index column = 0; column < weights.size(); ++column) model[column] = weights[column][lane];
    model[weights.size()] = get_intercept()[lane];
    if (const auto* dominant = columns.get_dominant()) {
      const Vector values = columns.get_dominant_weights(lane);
      model(dominant->columns) = values;
      model[weights.size()] -= dominant->means.dot(values);
    }
    return model;
  }

  /// X' theta / h, summed in float64.
  [[nodiscard]] Buffer<P> recompute_weights(const Executor& executor) const {
    Buffer<P> product(problems.matrix().n_columns);
    for_each_row(problems.matrix(), problems.rows(), executor, [&](const auto& stream) {
      const Row& row = rows[stream.index()];
      if (!is_zero(row.dual)) add_scaled(stream.row(), P(get_cost(row) * row.dual), product.data());
    });
    const auto weights_by_column = problems.penalty().column_weights;
    for (Index column = 0; column < std::ssize(weights_by_column); ++column) {
      product[column] /= weights_by_column[column];
    }
    return product;
  }

  /// Bounds the rounding error of `recompute_weights`.
  [[nodiscard]] P bound_product_error() const {
    P magnitude = P::Zero();
    for (const Index index : problems.rows()) {
      magnitude += get_cost(rows[index]) * rows[index].dual.abs() *
                   std::sqrt(problems.squared_norms()[index]);
    }
    return bound_sum_error(static_cast<double>(problems.rows().size())) * magnitude;
  }

  const ProblemSet& problems;
  int lane_count;
  std::array<Index, kLanes> problem_indices{};
  Buffer<Row> rows;  ///< Indexed by row.
  Buffer<Element> weights;
  PreconditionedColumns<kLanes> columns;
  P positive_factor = P::Ones();
  P lagrange_multiplier = P::Zero();
  P dual_sum = P::Zero();
  double augmentation_weight = 0.0;
  double typical_squared_norm = 0.0;

  P squared_weight_norm = P::Zero();   ///< Exact only after a gap check.
  P weight_norm_bound = P::Zero();     ///< The last exact norm, plus that of each step since.
  P rounding_error_bound = P::Zero();  ///< On ||w - X' theta / h||; infinite if it is not tracked.

  std::vector<Index> active_rows;  ///< Increasing. Shrinking removes rows until the next gap check.
  P inactive_loss = P::Zero();
  P shrinking_threshold = P::Constant(std::numeric_limits<double>::max());
  Random random;
  const ColumnSplit* column_split = nullptr;  ///< Set while epochs are feature-parallel.
  RowSplit row_split;                         ///< For epochs without momentum.

 private:
  /// A warm start's duals are used only if they reproduce its weights to this relative error.
  static constexpr double kMaxWarmStartMismatch = 0.3;

  void load_rows() {
    const RowIndices indices = problems.rows();
    for (const Index index : indices) rows[index].weight = problems.row_costs()[index];
    std::vector<double> targets(indices.size());
    for (int lane = 0; lane < kLanes; ++lane) {
      positive_factor[lane] = problems.targets().get_positive_factor(problem_indices[lane]);
      problems.copy_targets(problem_indices[lane], targets);
      for (Index position = 0; position < std::ssize(indices); ++position) {
        rows[indices[position]].target[lane] = static_cast<Scalar>(targets[position]);
      }
    }
  }

  void choose_augmentation_weight() {
    const Intercept& intercept = problems.penalty().intercept;
    if (!intercept.is_free()) {
      augmentation_weight = intercept.is_fitted ? 1.0 / intercept.penalty : 0.0;
      return;
    }
    // The epoch count is insensitive to factors from 0.01 to 0.1 on `typical_squared_norm`.
    // `min_weight` applies at small C, where the duals of a smooth loss would otherwise be too
    // small to update the intercept.
    const double min_weight = get_loss_info(problems.loss()).is_smooth ? 10.0 : 1e-9;
    augmentation_weight = std::max(0.05 * typical_squared_norm,
                                   min_weight / problems.get_shared_summary().total_cost);
  }

  /// Sets the duals from the solutions, and returns their weights. Returns nothing for a cold
  /// start.
  Buffer<P> load_warm_start(const SolverInput& input, const Executor& executor) {
    const Solutions& solutions = input.solutions;
    if (input.start == StartKind::kCold || solutions.duals.empty()) return {};
    for (const Index index : problems.rows()) {
      Row& row = rows[index];
      P theta;
      for (int lane = 0; lane < kLanes; ++lane)
        theta[lane] = solutions.get_duals(problem_indices[lane])[index];
      row.dual = visit_loss<P>([&](const auto& loss) -> P {
        return loss.project_dual(P(theta / get_cost(row).max(1e-300)), get_target(row));
      });
      dual_sum += get_cost(row) * row.dual;
    }
    Buffer<P> product = recompute_weights(executor);
    for (const Index column : columns.get_dominant_columns()) product[column].setZero();
    if (input.start != StartKind::kSameRows && !matches_weights(product, solutions.weights)) {
      for (const Index index : problems.rows()) rows[index].dual.setZero();
      dual_sum.setZero();
      return {};
    }
    for (int lane = 0; lane < kLanes && has_free_intercept(); ++lane) {
      lagrange_multiplier[lane] = solutions.intercepts[problem_indices[lane]];
    }
    if (columns.get_dominant()) load_dominant_weights(solutions.weights);
    return product;
  }

  void load_dominant_weights(const Weights& stored) {
    const DominantColumns& dominant = *columns.get_dominant();
    for (int lane = 0; lane < kLanes; ++lane) {
      Vector values(dominant.size());
      for (Index index = 0; index < values.size(); ++index)
        values[index] = stored.get_weight(dominant.columns[index], problem_indices[lane]);
      columns.set_dominant_center(lane, values);
      lagrange_multiplier[lane] += dominant.means.dot(values);
    }
    for (const Index index : problems.rows()) {
      columns.add_features(index, get_cost(rows[index]) * rows[index].dual, columns.coordinates);
    }
  }

  [[nodiscard]] bool matches_weights(const Buffer<P>& product, const Weights& stored) const {
    double squared_norm = 0.0;
    double squared_distance = 0.0;
    for (Index column = 0; column < product.size(); ++column) {
      if (columns.is_active() && columns.get_scales()[column] == 0.0) continue;
      const double column_weight = problems.penalty().get_column_weight(column);
      for (int lane = 0; lane < lane_count; ++lane) {
        const double weight = stored.get_weight(column, problem_indices[lane]);
        squared_norm += column_weight * weight * weight;
        squared_distance += column_weight * std::pow(weight - product[column][lane], 2);
      }
    }
    return squared_distance <= kMaxWarmStartMismatch * kMaxWarmStartMismatch * squared_norm;
  }

  /// A single problem is trained in the caller's memory, which saves a copy of the model.
  void allocate_weights(const SolverInput& input) {
    if constexpr (kLanes == 1) {
      if (const auto storage = input.solutions.weights.get_contiguous_storage(); !storage.empty()) {
        if (input.start != StartKind::kCold) std::ranges::fill(storage, 0.0);
        weights = Buffer<Element>(std::span(as_packs(storage.data()), storage.size()));
        return;
      }
    }
    weights = Buffer<Element>(problems.matrix().n_columns);
  }

  void assign_weights(const Buffer<P>& product) {
    for (Index column = 0; column < weights.size(); ++column) {
      weights[column] = convert<Scalar>(product[column]);
      squared_weight_norm +=
          problems.penalty().get_column_weight(column) * product[column].square();
    }
    weight_norm_bound = squared_weight_norm.sqrt();
    rounding_error_bound +=
        bound_product_error() + (std::numeric_limits<Scalar>::epsilon() * weight_norm_bound);
  }
};

}  // namespace swiftmargin::dual_ascent

#pragma once

#include <deque>
#include <vector>

#include "solvers/proximal_newton/compact_matrix.hpp"
#include "solvers/proximal_newton/hessian.hpp"

namespace swiftmargin::proximal_newton {

/// The Hessian as Z = sqrt(D) X, by columns. A coordinate costs its non-zeros.
class ColumnHessian final : public Hessian {
 public:
  /// Coordinate k is row slots[k] of `columns`. Z overwrites `storage`, unless it is a multiple of
  /// X.
  ColumnHessian(const CompactMatrix& columns, RowIndices slots, const Vector& curvatures,
                bool has_free_intercept, CompactMatrix& storage, const Executor& executor);

  /// Long columns come last. On those, each thread takes a shard of the rows, and they exchange
  /// their parts of each product, so the steps are those of a serial sweep.
  void sweep(std::span<const Index> order, const StepRule& rule, std::span<Visit> visits,
             const Executor& executor) override;

  /// Minimizes over the span of the last few sweeps' changes, as in sequential subspace
  /// optimization (Narkiss and Zibulevsky, 2005). Their products with Z are known, so this reads
  /// only the columns whose weights reach 0.
  FaceStep accelerate(const Face& face, const Executor& executor) override;

 private:
  /// A vector p by coordinate, and Z p.
  struct Direction {
    Vector step;
    Vector scores;
  };

  /// Returns the sum of all shards' products at an index of the order, given one shard's.
  using SumParts = std::function<double(Index index, double product)>;

  /// Returns `action(part, scores)` for a column's entries in a shard, and the Z d that they index.
  template <class Action>
  decltype(auto) visit_part(Index coordinate, int shard, const Action& action);

  /// Sweeps the shards [first_shard, end_shard). Returns the new m . d. Serial and concurrent
  /// sweeps share this code, so they round alike.
  double sweep_shards(int first_shard, int end_shard, std::span<const Index> order,
                      const StepRule& rule, std::span<Visit> visits, const SumParts& sum_parts);

  [[nodiscard]] bool try_sweep_concurrently(std::span<const Index> order, const StepRule& rule,
                                            std::span<Visit> visits, const Executor& executor);

  [[nodiscard]] Index get_column_size(Index coordinate) const {
    return part_offsets_[(coordinate * (shard_count_ + 1)) + shard_count_];
  }

  void count_entries(Index entry_count);
  void add_column(Index coordinate, double factor, Vector& scores);
  void set_entry(Direction& direction, Index coordinate, double value);

  [[nodiscard]] double compute_slope(const Face& face, const Direction& direction) const;

  /// first' (H + ridge) second
  [[nodiscard]] double compute_curvature(const Face& face, const Direction& first,
                                         const Direction& second) const;

  // Column k of Z is `factor_` times row slots_[k] of `columns_`.
  const CompactMatrix* columns_;
  std::vector<Index> slots_;
  double factor_ = 1.0;

  int shard_count_;
  std::vector<Index> part_offsets_;  ///< For each coordinate, the bounds of its shards' entries.
  double work_per_entry_;
  Vector scaled_scores_;           ///< Z d
  double mean_score_ = 0.0;        ///< m . d
  Direction sweep_start_;          ///< d before the last sweep.
  std::deque<Direction> history_;  ///< The changes of d from sweep to sweep, latest first.
};

}  // namespace swiftmargin::proximal_newton

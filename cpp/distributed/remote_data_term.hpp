#pragma once

#include <optional>

#include "distributed/coordinator.hpp"
#include "distributed/protocol.hpp"
#include "losses/loss.hpp"
#include "problem/data_term.hpp"
#include "solvers/dual_ascent/column_preconditioner.hpp"

namespace swiftmargin::distributed {

/// The latency of a communication round, in Executor's work units for each block.
inline constexpr double kRoundWork = 1e7;

/// The cost of sending one float64, in the same units.
inline constexpr double kTransferWork = 50.0;

/// The data term of rows on a cluster. An operation with a result takes one round. Any other is
/// queued, and sent with the next round.
class RemoteDataTerm final : public DataTerm {
 public:
  /// Takes one round to fetch the DataSummary.
  RemoteDataTerm(Coordinator& coordinator, const Loss& loss, Index column_count, Index block_count);

  /// Its `pass_work` includes the latency of a round, which favors Cholesky over conjugate
  /// gradients.
  [[nodiscard]] const DataSummary& get_summary() const override { return summary_; }
  [[nodiscard]] Index get_batch_size() const override { return batch_size_; }

  void set_model(const Vector& model, Precision precision, const Executor& executor) override;
  void set_direction(const Vector& direction, const Executor& executor) override;
  std::vector<LineDerivatives> differentiate_along_direction(std::span<const double> step_sizes,
                                                             const Executor& executor) override;
  void apply_step(double step_size, const Executor& executor) override;
  std::vector<LineDerivatives> differentiate_intercept(std::span<const double> shifts,
                                                       const Executor& executor) override;
  void set_envelope(const Envelope& envelope, const Executor& executor) override;
  DualProduct update_duals(const Executor& executor) override;
  void correct_duals(const Vector& direction, const Executor& executor) override;
  CompensatedVector multiply_duals_compensated(const Executor& executor) override;
  GapSums sum_gap_terms(const GapQuery& gap_query, const Executor& executor) override;
  GramResult compute_gram(const GramRequest& request, const Executor& executor) override;
  void add_hessian_product(const Vector& vector, Vector& total, const Executor& executor) override;
  ColumnCurvatures sum_column_curvatures(const Executor& executor) override;

  /// Scales the duals. Returns their sums, and X' theta with 0 for the intercept.
  [[nodiscard]] std::pair<DualSums, Vector> scale_duals(const DualScaling& scaling);

  /// Whether a sample of any block's rows suggests dominant columns.
  [[nodiscard]] bool may_have_dominant_columns() const { return may_have_dominant_columns_; }

  void set_uniform_curvatures(double curvature);

  /// Applies dual_ascent::compute_refinement_curvature to every row.
  void set_refinement_curvatures(double typical_squared_norm);

  /// DominantColumns::sum_hessian of all rows.
  [[nodiscard]] Eigen::MatrixXd sum_dominant_hessian(const dual_ascent::DominantColumns& basis);

  /// Makes `multiply_duals_compensated` and `sum_column_curvatures` also compute that sum.
  void track_dominant_hessian(const dual_ascent::DominantColumns& basis) { tracked_basis_ = basis; }

  /// The sum as of the last call to either.
  [[nodiscard]] const Eigen::MatrixXd& get_dominant_hessian() const { return dominant_hessian_; }

 private:
  /// Queues an operation that changes the blocks' states.
  template <class... Arguments>
  void queue_update(Operation operation, const Arguments&... arguments) {
    request_(operation, arguments...);
    changes_state_ = true;
    prefetched_.reset();
  }

  /// Sends the queue, followed by an operation that only reads the states.
  template <class... Arguments>
  [[nodiscard]] Response query(Operation operation, const Arguments&... arguments) {
    request_(operation, arguments...);
    return send_request();
  }

  void queue_dominant_hessian(const dual_ascent::DominantColumns& basis);

  /// Queues `operation`, and then the tracked Hessian if there is one.
  void queue_with_tracked_hessian(Operation operation);

  [[nodiscard]] Response send_request();

  Coordinator& coordinator_;
  Index column_count_;
  Writer request_;
  bool changes_state_ = false;
  DataSummary summary_;
  Index batch_size_;
  bool may_have_dominant_columns_;

  bool prefetches_gram_;  ///< Whether `update_duals` repeats the last request for a Gram matrix.
  std::optional<GramRequest> gram_request_;
  std::vector<double> packed_gram_;  ///< For `gram_request_` at the current curvatures, or empty.
  Eigen::MatrixXd gram_;
  double hessian_row_count_ = 0.0;

  std::optional<dual_ascent::DominantColumns> tracked_basis_;
  Eigen::MatrixXd dominant_hessian_;

  /// The results of operations that were added to an earlier round, until the states change.
  std::optional<Response> prefetched_;
  bool has_corrected_duals_ = false;     ///< Since the last `sum_gap_terms`.
  bool uses_column_curvatures_ = false;  ///< Since the last `update_duals`.
};

}  // namespace swiftmargin::distributed

#pragma once

#include <vector>

#include "distributed/serialization.hpp"

namespace swiftmargin::distributed {

struct AdmmParameters {
  double initial_intercept = 0.0;  ///< Only the first iteration reads it.
  double relaxation = 1.0;
  double admm_penalty = 1.0;  ///< The factor on every block's metric.
};

/// The sums over all blocks that one iteration of consensus ADMM gives.
struct AdmmReport {
  // Evaluated at the model and the duals before the iteration, in the penalty's norms.
  double loss = 0.0;
  double fenchel_young_gap = 0.0;
  double squared_weight_norm = 0.0;
  double squared_distance = 0.0;  ///< See PrimalDualPair::distance.
  double intercept = 0.0;

  // The sums of |theta_i| by sign, after the iteration.
  double positive_dual_sum = 0.0;
  double negative_dual_sum = 0.0;

  double rows_read = 0.0;
};

/// Runs the rounds of one problem on a cluster, and holds the blocks' states between them.
class Coordinator {
 public:
  virtual ~Coordinator() = default;

  /// Calls execute_request on every block, and returns the sum of the responses.
  [[nodiscard]] virtual Bytes reduce(Bytes request, bool changes_state) = 0;

  /// Makes ADMM run on the principal components of those columns of a DominantColumns, whose
  /// `factor` is in column-major order. Call it before the first iteration.
  virtual void rotate_columns(const std::vector<Index>& columns, std::span<const double> means,
                              std::span<const double> factor,
                              const std::vector<double>& column_weights) = 0;

  [[nodiscard]] virtual AdmmReport iterate_admm(const AdmmParameters& parameters) = 0;

  /// Replaces each block's state by one with ADMM's duals, and returns ADMM's model.
  [[nodiscard]] virtual std::vector<double> load_admm_solution() = 0;
};

}  // namespace swiftmargin::distributed

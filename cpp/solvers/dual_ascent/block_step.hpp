#pragma once

#include <Eigen/Core>

#include "losses/loss.hpp"
#include "matrix/matrix.hpp"

namespace swiftmargin::dual_ascent {

/// The dual restricted to a few rows, with all other duals fixed: for changes d of theta,
///
///     minimize  d' kernel d / 2 + scores . d + sum of c_i l*(-t_i - d_i / c_i).
struct DualBlock {
  Eigen::MatrixXd kernel;
  Eigen::ArrayXd scores;
  Eigen::ArrayXd targets;
  Eigen::ArrayXd costs;
  Eigen::ArrayXd duals;  ///< t
};

/// Improves `block.duals` by projected Newton steps, and returns the increase of the dual
/// objective.
///
/// Near-duplicate rows with conflicting targets span directions of very low curvature, along which
/// coordinate ascent converges slowly. One Newton step moves along all of them at once.
double solve_dual_block(const Loss& loss, DualBlock& block);

/// The work of forming and solving a block.
[[nodiscard]] double estimate_block_work(const Matrix& matrix, Index row_count);

/// The smallest work budget for one block step in each of `lane_count` lanes, in total.
[[nodiscard]] double compute_min_block_budget(Index lane_count);

}  // namespace swiftmargin::dual_ascent

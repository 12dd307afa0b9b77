#include "solvers/dual_ascent/block_step.hpp"

#include <vector>

#include "losses/registry.hpp"
#include "matrix/cholesky.hpp"
#include "matrix/gram.hpp"
#include "matrix/kernel_matrix.hpp"

namespace swiftmargin::dual_ascent {
namespace {

constexpr int kRoundCount = 3;
constexpr int kMaxSolvesPerRound = 6;
constexpr int kMaxBacktracks = 12;

/// Keeps the system of a piecewise linear loss definite when rows are dependent.
constexpr double kRelativeRidge = 1e-10;

using P = Pack<1>;

class BlockSolver {
 public:
  BlockSolver(const Loss& loss, DualBlock& block)
      : loss_(loss), block_(block), gradient_(block.duals.size()) {}

  /// A coordinate epoch, which also frees duals that should leave their bounds. Its optimality
  /// conditions give the derivatives of the conjugate at the new duals.
  void run_epoch() {
    Eigen::ArrayXd conjugate_slopes(gradient_.size());
    for (Index row = 0; row < gradient_.size(); ++row) {
      const double curvature = block_.costs[row] * block_.kernel(row, row);
      const double dual = visit_loss(loss_, [&](const auto& function) {
        return function.compute_dual_step(P(block_.scores[row]), P(block_.targets[row]),
                                          P(block_.duals[row]), P(curvature))[0];
      });
      block_.scores +=
          block_.costs[row] * (dual - block_.duals[row]) * block_.kernel.col(row).array();
      block_.duals[row] = dual;
      conjugate_slopes[row] = -block_.scores[row];
    }
    gradient_ = block_.scores + conjugate_slopes;
  }

  /// The duals after a Newton step on the free ones. Those that would cross a bound are fixed
  /// there, and the rest are solved for again.
  [[nodiscard]] Eigen::ArrayXd find_newton_point() const {
    Eigen::ArrayXd point = block_.duals;
    Eigen::ArrayXd curvatures(point.size());
    std::vector<Index> free_rows;
    for (Index row = 0; row < point.size(); ++row) {
      curvatures[row] = compute_conjugate_curvature(row, point[row]) / block_.costs[row];
      if (std::isfinite(curvatures[row])) free_rows.push_back(row);
    }
    Eigen::VectorXd gradient = gradient_;
    for (int solve = 0; solve < kMaxSolvesPerRound && !free_rows.empty(); ++solve) {
      Eigen::MatrixXd hessian = block_.kernel(free_rows, free_rows);
      hessian.diagonal() =
          ((1.0 + kRelativeRidge) * hessian.diagonal()) + curvatures(free_rows).matrix();
      Cholesky factor;
      if (!factor.factorize(std::move(hessian))) break;
      const Eigen::VectorXd changes = -factor.solve(gradient(free_rows));
      std::vector<Index> remaining_rows;
      for (Index index = 0; index < changes.size(); ++index) {
        const Index row = free_rows[index];
        const double dual = block_.duals[row] + (changes[index] / block_.costs[row]);
        point[row] = clip_dual(row, dual);
        if (point[row] == dual) {
          remaining_rows.push_back(row);
        } else {
          gradient += block_.costs[row] * (point[row] - block_.duals[row]) * block_.kernel.col(row);
        }
      }
      if (remaining_rows.size() == free_rows.size()) break;
      free_rows = std::move(remaining_rows);
    }
    return point;
  }

  /// Moves toward `point` with backtracking, and returns the decrease of the block's objective.
  double move_toward(const Eigen::ArrayXd& point) {
    const Eigen::ArrayXd direction = point - block_.duals;
    const Eigen::VectorXd changes = block_.costs * direction;
    const Eigen::VectorXd score_changes = block_.kernel.transpose().lazyProduct(changes);
    const double initial = sum_linear_terms(block_.duals);
    double step_size = 1.0;
    for (int trial = 0; trial < kMaxBacktracks; ++trial, step_size *= 0.25) {
      const Eigen::ArrayXd duals =
          trial == 0 ? point : Eigen::ArrayXd(block_.duals + (step_size * direction));
      const double decrease = initial - sum_linear_terms(duals) -
                              (0.5 * step_size * step_size * changes.dot(score_changes));
      if (!(decrease > 0.0)) continue;
      block_.duals = duals;
      block_.scores += step_size * score_changes.array();
      return decrease;
    }
    return 0.0;
  }

 private:
  [[nodiscard]] double compute_conjugate_curvature(Index row, double dual) const {
    return visit_loss(loss_, [&](const auto& function) {
      return function.compute_conjugate_curvature(P(dual), P(block_.targets[row]))[0];
    });
  }

  /// Projects `dual` onto its bounds, or onto 0 if it would cross a kink of the conjugate there.
  [[nodiscard]] double clip_dual(Index row, double dual) const {
    if (dual * block_.duals[row] < 0.0 && std::isinf(compute_conjugate_curvature(row, 0.0)))
      return 0.0;
    return visit_loss(loss_, [&](const auto& function) {
      return function.project_dual(P(dual), P(block_.targets[row]))[0];
    });
  }

  /// The sum of c_i (t_i s_i + l*(-t_i)) at the current scores.
  [[nodiscard]] double sum_linear_terms(const Eigen::ArrayXd& duals) const {
    return visit_loss(loss_, [&](const auto& function) {
      double sum = 0.0;
      for (Index row = 0; row < duals.size(); ++row) {
        const P score(block_.scores[row]);
        const P y(block_.targets[row]);
        sum += block_.costs[row] * (function.compute_fenchel_young_gap(score, y, P(duals[row])) -
                                    function.compute_value(score, y))[0];
      }
      return sum;
    });
  }

  Loss loss_;
  DualBlock& block_;
  Eigen::VectorXd gradient_;
};

}  // namespace

double solve_dual_block(const Loss& loss, DualBlock& block) {
  BlockSolver solver(loss, block);
  double increase = 0.0;
  for (int round = 0; round < kRoundCount; ++round) {
    solver.run_epoch();
    const double round_increase = solver.move_toward(solver.find_newton_point());
    increase += round_increase;
    if (round_increase <= 0.01 * increase) break;
  }
  return increase;
}

double estimate_block_work(const Matrix& matrix, Index row_count) {
  return estimate_kernel_matrix_work(matrix, row_count) +
         (10.0 * estimate_factorization_work(row_count));
}

double compute_min_block_budget(Index lane_count) { return 2e6 * std::sqrt(lane_count); }

}  // namespace swiftmargin::dual_ascent

#pragma once

#include <cstdint>

#include "base/buffer.hpp"
#include "problem/problem.hpp"
#include "solvers/many_labels/screening.hpp"

namespace swiftmargin::many_labels {

/// The data terms of kLanes labels and their derivatives, in one float32 pass over X. Vectors have
/// the intercept last.
class GradientPass {
 public:
  /// The sums over the rows, where D_i = c_i l''(s_i).
  enum Sum : std::uint8_t {
    kGradient,
    kCurvatures,        ///< Of D_i (x_i, 1).
    kCurvatureSquares,  ///< Of D_i x_i^2.
    kSumCount,
  };

  explicit GradientPass(const ProblemSet& problems);

  [[nodiscard]] static double estimate_row_work(const ProblemSet& problems);

  void set_model(int lane, const Eigen::VectorXf& model);

  /// `problem_indices` gives each lane's label. `with_curvatures` about doubles the time.
  void run(std::span<const Index> problem_indices, bool with_curvatures, const Executor& executor);

  [[nodiscard]] Eigen::VectorXf get_sum(Sum sum, int lane) const;
  [[nodiscard]] double get_loss(int lane) const { return totals_(lane, totals_.cols() - 1); }

 private:
  struct Block;

  /// Adds to `sums`, which has the layout of `totals_`.
  void add_rows(RowIndices rows, bool with_curvatures, std::span<Lanes> sums) const;

  template <class Function>
  void differentiate_block(const Function& loss, Block& block, std::span<Lanes> sums) const;

  const ProblemSet& problems_;
  Buffer<Lanes> models_;
  Lanes positive_factors_;
  Buffer<std::uint16_t> positive_lanes_;  ///< A bit mask for each row; zero between calls.
  Eigen::ArrayXXd totals_;                ///< A row for each lane: each Sum, and then the loss.
};

}  // namespace swiftmargin::many_labels

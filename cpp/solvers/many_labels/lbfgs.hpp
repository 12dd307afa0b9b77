#pragma once

#include <Eigen/Core>
#include <vector>

#include "solvers/many_labels/preconditioner.hpp"

namespace swiftmargin::many_labels {

/// L-BFGS (Liu and Nocedal, 1989) for a convex objective. The
/// caller evaluates each trial point, so that one pass over X can serve many instances.
class Lbfgs {
 public:
  explicit Lbfgs(Eigen::VectorXf start) : trial_(std::move(start)) {}

  [[nodiscard]] const Eigen::VectorXf& get_trial_point() const { return trial_; }

  /// The first call of `update` needs it.
  void set_preconditioner(Preconditioner preconditioner) {
    preconditioner_ = std::move(preconditioner);
  }

  /// Takes the objective and gradient at the trial point, and computes the next trial point.
  /// Returns whether it accepted the evaluated one.
  bool update(double objective, const Eigen::VectorXf& gradient);

 private:
  struct Correction {
    Eigen::VectorXf step;
    Eigen::VectorXf gradient_change;
    float curvature;  ///< Their product.
  };

  void compute_direction();

  Eigen::VectorXf trial_;
  Eigen::VectorXf point_;
  Eigen::VectorXf gradient_;
  Eigen::VectorXf direction_;
  Preconditioner preconditioner_;
  std::vector<Correction> corrections_;  ///< Oldest first.
  double objective_ = 0.0;
  double step_size_ = 1.0;
};

}  // namespace swiftmargin::many_labels

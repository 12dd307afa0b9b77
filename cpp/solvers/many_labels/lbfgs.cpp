#include "solvers/many_labels/lbfgs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace swiftmargin::many_labels {
namespace {

constexpr std::size_t kMaxCorrections = 10;

/// The relative error of an objective from float32 scores, below which only its slope is reliable.
constexpr double kObjectiveNoise = 1e-6;

}  // namespace

bool Lbfgs::update(double objective, const Eigen::VectorXf& gradient) {
  if (point_.size() > 0) {
    const double initial_slope = gradient_.dot(direction_);
    const double slope = gradient.dot(direction_);
    const double change = objective - objective_;
    const bool has_decreased =
        change < 1e-4 * step_size_ * initial_slope ||
        (change <= kObjectiveNoise * objective_ && slope < -0.9 * initial_slope);
    if (!has_decreased) {
      // The secant step on the slope.
      const double fraction = initial_slope / (initial_slope - slope);
      step_size_ *= std::isfinite(fraction) ? std::clamp(fraction, 0.01, 0.5) : 0.01;
      trial_ = point_ + (static_cast<float>(step_size_) * direction_);
      return false;
    }
    Correction correction{trial_ - point_, gradient - gradient_, 0.0F};
    correction.curvature = correction.step.dot(correction.gradient_change);
    if (correction.curvature > 0.0F) {
      if (corrections_.size() == kMaxCorrections) corrections_.erase(corrections_.begin());
      corrections_.push_back(std::move(correction));
    }
  }
  point_ = trial_;
  gradient_ = gradient;
  objective_ = objective;
  compute_direction();
  step_size_ = corrections_.empty() ? 0.5 : 1.0;
  trial_ += static_cast<float>(step_size_) * direction_;
  return true;
}

void Lbfgs::compute_direction() {
  direction_ = -gradient_;
  std::array<float, kMaxCorrections> factors{};
  for (std::size_t index = corrections_.size(); index-- > 0;) {
    const Correction& correction = corrections_[index];
    factors[index] = correction.step.dot(direction_) / correction.curvature;
    direction_ -= factors[index] * correction.gradient_change;
  }
  preconditioner_.apply(direction_);
  if (corrections_.empty()) return;
  const Correction& last = corrections_.back();
  Eigen::VectorXf scaled_change = last.gradient_change;
  preconditioner_.apply(scaled_change);
  direction_ *= last.curvature / last.gradient_change.dot(scaled_change);
  for (std::size_t index = 0; index < corrections_.size(); ++index) {
    const Correction& correction = corrections_[index];
    const float factor = correction.gradient_change.dot(direction_) / correction.curvature;
    direction_ += (factors[index] - factor) * correction.step;
  }
}

}  // namespace swiftmargin::many_labels

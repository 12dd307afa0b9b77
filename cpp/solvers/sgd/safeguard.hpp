#pragma once

#include <algorithm>
#include <cstdint>

#include "solvers/stall_detector.hpp"

namespace swiftmargin::sgd {

/// Controls a heuristic step size from the evaluated losses.
///
/// A stage ends when the loss stalls or diverges. If the best loss at least halved during the
/// stage, a momentum restart suffices. Otherwise gradient noise dominates, as it eventually does
/// on any data without interpolation, and the step must be reduced.
class Safeguard {
 public:
  enum class Action : std::uint8_t { kContinue, kRestart, kReduceStep, kStop };

  explicit Safeguard(double min_relative_decrease) : stall_detector_(min_relative_decrease) {}

  void record_initial_loss(double loss) {
    stall_detector_.record(loss, 0.0);
    stage_start_loss_ = loss;
  }

  Action select_action(double loss, double passes, bool has_diverged) {
    if (!has_diverged && stall_detector_.record(loss, passes)) {
      stalled_stage_count_ = 0;
      return Action::kContinue;
    }
    // Ill-conditioned problems improve slowly and irregularly, so the window grows with the run.
    const double best_passes = stall_detector_.get_best_time();
    const double stall_window = kMinStallPasses + (kStallWindowFraction * best_passes);
    if (!has_diverged && passes < std::max(best_passes, stage_start_passes_) + stall_window) {
      return Action::kContinue;
    }
    const double best_loss = stall_detector_.get_best_value();
    const bool has_halved = stage_start_loss_ > 0.0 && best_loss <= 0.5 * stage_start_loss_;
    stage_start_loss_ = best_loss;
    stage_start_passes_ = passes;
    if (has_diverged) {
      return ++divergence_count_ > kMaxDivergences ? Action::kStop : Action::kReduceStep;
    }
    if (++stalled_stage_count_ > kMaxStalledStages) return Action::kStop;
    return has_halved ? Action::kRestart : Action::kReduceStep;
  }

 private:
  static constexpr double kMinStallPasses = 3.0;
  static constexpr double kStallWindowFraction = 0.25;
  static constexpr int kMaxStalledStages = 5;
  static constexpr int kMaxDivergences = 100;

  StallDetector stall_detector_;
  double stage_start_loss_ = 0.0;
  double stage_start_passes_ = 0.0;
  int stalled_stage_count_ = 0;
  int divergence_count_ = 0;
};

}  // namespace swiftmargin::sgd

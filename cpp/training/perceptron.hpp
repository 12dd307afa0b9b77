#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "solvers/driver.hpp"
#include "training/perceptron_problem.hpp"

namespace swiftmargin::perceptron {

struct FitSummary {
  StopReason stop_reason = StopReason::kConverged;
  double error_rate = 0.0;
  double passes = 0.0;
  Index rows_per_pass = 0;
};

/// Called with the progress and the index of a problem, from any thread. May be empty.
using ProgressCallback = std::function<void(const Progress&, Index)>;

/// Trains each problem from zero until its error rate is at most `criteria.tol`, it stalls, or it
/// reaches a limit. `criteria.max_seconds` is divided among the problems.
[[nodiscard]] std::vector<FitSummary> fit(const TrainingData& training,
                                          const StoppingCriteria& criteria, std::uint64_t seed,
                                          const ProgressCallback& callback, const ModelView& model,
                                          const Executor& executor);

}  // namespace swiftmargin::perceptron

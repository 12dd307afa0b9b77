#pragma once

#include "problem/sums.hpp"
#include "solvers/driver.hpp"

namespace swiftmargin::newton {

/// Counts the passes and the work of a fit. One Newton step can take many passes, so inner loops
/// check the limits.
class WorkCounter {
 public:
  WorkCounter(const StoppingCriteria& criteria, double row_count, double initial_passes)
      : criteria_(criteria), row_count_(row_count), passes_(initial_passes) {}

  [[nodiscard]] double get_passes() const { return passes_; }
  [[nodiscard]] double get_work() const { return work_; }

  [[nodiscard]] bool has_reached_limit() const {
    return passes_ >= criteria_.max_passes ||
           criteria_.get_elapsed_seconds() >= criteria_.max_seconds;
  }

  /// Counts visits to rows of `data`, where visiting them all would cost `pass_work`.
  void add_visits(double visit_count, const DataSummary& data, double pass_work) {
    passes_ += visit_count / row_count_;
    work_ += pass_work * visit_count / data.row_count;
  }

  void add_work(double work) { work_ += work; }

 private:
  StoppingCriteria criteria_;
  double row_count_;
  double passes_;
  double work_ = 0.0;
};

}  // namespace swiftmargin::newton

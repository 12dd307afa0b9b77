#pragma once

#include "distributed/dominant_columns.hpp"
#include "distributed/remote_data_term.hpp"
#include "problem/duality_gap.hpp"
#include "solvers/solver.hpp"
#include "solvers/stall_detector.hpp"

namespace swiftmargin::distributed {

/// The client's side of consensus ADMM, whose iterations the Coordinator runs. It sets their
/// parameters, estimates the gap from their reports, and certifies it through the data term.
/// `Progress::remaining_work` counts communication rounds.
class AdmmSolver final : public Solver {
 public:
  /// `dominant` may be null.
  AdmmSolver(Coordinator& coordinator, RemoteDataTerm& term, const ProblemSummary& problem,
             const RemoteDominantColumns* dominant, double tol);

  Progress advance(const Executor& executor) override;
  Progress evaluate(const Executor& executor) override;
  [[nodiscard]] StallRule get_stall_rule() const override;

  /// The certificate of the last exact evaluation, with the intercept and the scale to apply to
  /// `get_model()`.
  [[nodiscard]] const Certificate& get_certificate() const { return certificate_; }
  [[nodiscard]] const Vector& get_model() const { return model_; }

 private:
  void update_parameters(const AdmmReport& report);

  /// The certificate's gap as a multiple of the gap at which to stop.
  [[nodiscard]] double compute_gap_ratio() const;

  [[nodiscard]] Progress report_progress(bool is_exact) const;

  Coordinator& coordinator_;
  RemoteDataTerm& term_;
  ProblemSummary problem_;
  const RemoteDominantColumns* dominant_;
  DualityGap gap_;
  AdmmParameters parameters_;
  DualSums duals_;
  Certificate certificate_;
  Vector model_;
  double passes_ = 0.0;

  std::vector<double> gap_estimates_;  ///< The relative gap before each iteration.
  double gap_correction_ = 1.0;        ///< The last ratio of a certified gap to its prediction.
  StallDetector relaxation_stall_;
  double max_relaxation_;
  int penalty_update_count_ = 0;
  Index last_penalty_update_ = 0;
};

}  // namespace swiftmargin::distributed

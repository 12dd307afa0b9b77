#pragma once

#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "problem/row_state.hpp"
#include "solvers/many_labels/label_state.hpp"
#include "solvers/many_labels/screening.hpp"
#include "solvers/penalized_solver.hpp"

namespace swiftmargin::many_labels {

struct Label : LabelState {
  DualityGap gap;
  Certificate certificate{};
  double objective = 0.0;  ///< An estimate, as is the absolute gap below.
  double estimated_gap = std::numeric_limits<double>::infinity();
  /// Certification is attempted at this fraction of the target gap. Each failure decreases it.
  double target_factor = 0.8;
  double passes = 0.0;
  bool is_finished = false;

  [[nodiscard]] double compute_target() const {
    return target_factor * gap.compute_target(objective);
  }
};

/// The base class of the dual and primal solvers, which certifies and stores a group of labels.
/// Each round takes the unfinished labels kLanes at a time, so few lanes are idle.
class GroupSolver : public PenalizedSolver {
 public:
  Progress advance(const Executor& executor) final;
  Progress evaluate(const Executor& executor) final;
  [[nodiscard]] const Certificate& get_certificate(Index index) const final {
    return labels_[index].certificate;
  }
  void store_solutions(const Executor& executor) const final;

 protected:
  /// A primal method's duals follow from its scores.
  GroupSolver(const SolverInput& input, std::string method, bool is_primal);

  /// `positions` are at most kLanes indices into `labels_`.
  virtual void advance_labels(std::span<const Index> positions, const Executor& executor) = 0;

  /// The positive rows and those with a dual, and `candidates`. Both inputs are increasing.
  [[nodiscard]] std::vector<WorkingRow> merge_rows(std::span<const WorkingRow> rows,
                                                   RowIndices candidates) const;

  /// Finishes the label if its gap is certified. `screened` must be for its current weights.
  void try_certify_label(Label& label, const ScreenResult& screened, const Executor& executor);

  /// `try_certify_label` without screening. Each label's weights must cover all columns, in order.
  void try_certify_on_all_rows(std::span<Label* const> labels, const Executor& executor);

  /// Leaves `label` to the fallback solver, with a relative gap of 1. A primal method's model stays
  /// as a warm start, and a dual method's becomes the constant one.
  void defer_to_fallback(Label& label);

  const ProblemSet& problems_;
  Screener screener_;
  std::vector<Label> labels_;
  int round_count_ = 0;

 private:
  /// A label's primal-dual pair on some rows, without its distance.
  struct Candidate {
    RowState state;
    PrimalDualPair pair;
    Eigen::ArrayXd scaled_duals;  ///< theta, balanced for a free intercept.
  };

  /// `products` holds x . w for each of `rows`. A primal method's duals are written to `rows`.
  [[nodiscard]] Candidate create_candidate(const Label& label, std::span<WorkingRow> rows,
                                           const double* products, const Executor& executor) const;

  /// `dual_product` holds X' theta for the candidate's scaled duals, by column.
  [[nodiscard]] Certificate certify_candidate(const Label& label, Candidate candidate,
                                              const double* dual_product,
                                              const Executor& executor) const;

  /// Certifies the problem that has only `rows`, in float64.
  Certificate certify_rows(const Label& label, std::span<WorkingRow> rows,
                           const Executor& executor);

  /// Finishes the label if the certificate suffices, and otherwise lowers its target.
  void record_attempt(Label& label, const Certificate& certificate, bool covers_all_rows,
                      std::vector<WorkingRow> rows) const;
  void keep_duals(Label& label, std::vector<WorkingRow> rows) const;
  [[nodiscard]] Progress summarize_progress(bool is_exact) const;

  std::span<const ProblemSummary> summaries_;
  const Solutions& solutions_;
  std::string method_;
  bool is_primal_;
  double initial_passes_;
  Buffer<double> dense_weights_;  ///< By column; zero between calls.
  bool needs_fallback_ = false;
  mutable bool has_zero_storage_;  ///< Whether the solutions' weights are still all zero.
};

}  // namespace swiftmargin::many_labels

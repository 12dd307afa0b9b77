#pragma once

#include <Eigen/Core>
#include <vector>

#include "losses/loss.hpp"
#include "problem/data_term.hpp"

namespace swiftmargin {

/// The scalars of a problem's rows, and the reductions over them that read no entry of X.
/// Arrays follow the order of `rows`, and are padded with zero-cost rows to whole packs.
struct RowState {
  /// Bounds the error of a cached score by per_norm ||x_i|| + constant.
  struct ScoreError {
    double per_norm = 0.0;
    double constant = 0.0;
  };

  RowState(Loss row_loss, std::vector<Index> row_indices);

  [[nodiscard]] Index size() const { return std::ssize(rows); }
  [[nodiscard]] bool has_envelope() const { return envelope_offsets.size() > 0; }

  /// The rows at `positions`, with their scores and envelope.
  [[nodiscard]] RowState select_rows(std::span<const Index> positions) const;

  /// The positions of DataTerm::select_working_set; empty if that would be most rows.
  [[nodiscard]] std::vector<Index> find_working_set(Index extra_count) const;

  /// A random subset of about `count` rows, with costs that make it an unbiased estimate.
  /// It oversamples the rarer sign of the target.
  [[nodiscard]] RowState sample_rows(Index count) const;

  void set_envelope(const Envelope& envelope);

  /// Sets `duals` and `curvatures` from the scores.
  EnvelopeSums update_duals(const Executor& executor);

  /// duals -= curvatures * score_changes, with the rounding error kept in `dual_tails`. A row whose
  /// dual has to be clipped loses its curvature.
  void correct_duals(const Eigen::ArrayXd& score_changes);

  [[nodiscard]] DualSums sum_duals() const;
  [[nodiscard]] CurvatureSums sum_curvatures() const;
  [[nodiscard]] GapSums sum_gap_terms(const GapQuery& query, const Executor& executor) const;

  /// The derivatives at scores + step_size * score_changes, of the envelope if there is one.
  [[nodiscard]] LineDerivatives differentiate_along(const Eigen::ArrayXd& score_changes,
                                                    double step_size,
                                                    const Executor& executor) const;

  /// The derivatives of the loss itself at scores + shift.
  [[nodiscard]] LineDerivatives differentiate_intercept(double shift,
                                                        const Executor& executor) const;

  Loss loss;
  std::vector<Index> rows;  ///< Increasing.
  Eigen::ArrayXd targets;
  Eigen::ArrayXd costs;
  Eigen::ArrayXd norms;  ///< ||x_i||, in the penalty's dual norm.
  Eigen::ArrayXd scores;
  Eigen::ArrayXd duals;
  Eigen::ArrayXd curvatures;
  ScoreError score_error;
  ScoreError model_error;      ///< Error bound of recomputed scores, at the model's norm bound.
  ScoreError direction_error;  ///< Error bound of `score_changes`.

  // Empty unless in use.
  Eigen::ArrayXd score_changes;  ///< Along the current direction.
  Eigen::ArrayXd score_tails;
  Eigen::ArrayXd dual_tails;
  Eigen::ArrayXd envelope_offsets;  ///< Added to the scores; they encode the proximal center.
  Eigen::ArrayXd smoothings;
};

}  // namespace swiftmargin

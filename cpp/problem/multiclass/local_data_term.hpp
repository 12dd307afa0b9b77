#pragma once

#include <optional>

#include "problem/multiclass/data_term.hpp"
#include "problem/multiclass/line_search.hpp"

namespace swiftmargin::multiclass {

/// The data term of all rows of a LocalProblem or of a sample, with cached scores and
/// probabilities.
class LocalDataTerm final : public DataTerm {
 public:
  /// It borrows both arguments.
  LocalDataTerm(const LocalProblem& problem, const LabeledRows& rows);

  [[nodiscard]] const LocalProblem& problem() const override { return problem_; }
  [[nodiscard]] double get_row_count() const override { return static_cast<double>(rows_.size()); }
  [[nodiscard]] const LabeledRows& rows() const { return rows_; }
  [[nodiscard]] const RowValues& scores() const { return scores_; }
  [[nodiscard]] const RowValues& probabilities() const { return probabilities_; }

  void set_model(VectorView model, Precision precision, const Executor& executor) override;
  void optimize_intercepts(MutableVectorView model, const Executor& executor) override;
  LineSearchResult move_along(const Vector& direction, const LineDerivatives& penalty,
                              double objective, const Executor& executor) override;
  LossSums update_probabilities(const Executor& executor) override;
  void add_gradient(MutableVectorView total, const Executor& executor) const override {
    add_gradient(probabilities_, total, executor);
  }
  void add_hessian_product(const Vector& vector, Vector& total,
                           const Executor& executor) const override;
  [[nodiscard]] Vector sum_column_curvatures(bool squares_entries,
                                             const Executor& executor) const override;
  [[nodiscard]] std::vector<Eigen::MatrixXd> estimate_hessian_blocks(
      const BlockRequest& request, const Executor& executor) const override;
  [[nodiscard]] CertificateSums sum_certificate_terms(const Executor& executor) const override {
    return sum_certificate_terms(probabilities_, executor);
  }
  [[nodiscard]] double get_hessian_fraction() const override;

  // The same for other duals.
  void add_gradient(const RowValues& q, MutableVectorView total, const Executor& executor) const;
  [[nodiscard]] CertificateSums sum_certificate_terms(const RowValues& q,
                                                      const Executor& executor) const;

  /// From now on, replaces a piecewise linear loss by `envelope`. Returns the damping of the
  /// intercepts, which the Hessian's diagonal and blocks include, and its products do not.
  double set_envelope(const Envelope& envelope);

  /// `vector` (x_i, 1) for each row.
  [[nodiscard]] RowValues multiply_rows(VectorView vector, const Executor& executor) const;

  /// The line from the scores by `changes`, which it borrows.
  [[nodiscard]] LineFunction create_line(const RowValues& changes, const Executor& executor) const;

  /// Replaces a change of each row's scores by the first-order change of its probabilities.
  void apply_row_hessians(RowValues& changes) const;

 private:
  /// The Hessian of a row is its weight times diag(p) - p p'.
  struct HessianRows {
    std::vector<Index> positions;
    std::vector<Index> indices;
    std::vector<double> weights;
  };

  [[nodiscard]] const RowValues& get_hessian_probabilities() const {
    return envelopes_ ? faces_ : probabilities_;
  }
  [[nodiscard]] double get_intercept_damping() const {
    return envelopes_ ? envelopes_->get_intercept_damping() : 0.0;
  }
  LossSums update_envelope_duals(Eigen::ArrayXd& hessian_weights, const Executor& executor);

  const LocalProblem& problem_;
  const LabeledRows& rows_;
  RowValues scores_;
  RowValues probabilities_;
  Eigen::ArrayXd score_errors_;  ///< Bounds the error of each score of a row, after `set_model`.
  std::optional<RowEnvelopes> envelopes_;
  RowValues faces_;           ///< The p of each row under the envelope.
  HessianRows hessian_rows_;  ///< Those with a positive weight.
};

}  // namespace swiftmargin::multiclass

#pragma once

#include <memory>
#include <optional>

#include "problem/gram_cache.hpp"
#include "problem/problem.hpp"
#include "problem/row_state.hpp"

namespace swiftmargin {

/// One problem's rows, with zero scores and duals.
[[nodiscard]] RowState create_row_state(const ProblemSet& problems, Index problem);

/// The bound on the error of float64 scores, for a model with that norm and intercept.
[[nodiscard]] RowState::ScoreError bound_score_error(const ProblemSet& problems, double weight_norm,
                                                     double intercept);

/// The data term of rows in this process.
class LocalDataTerm final : public DataTerm {
 public:
  LocalDataTerm(const ProblemSet& problems, RowState state, const DataSummary& summary);

  [[nodiscard]] RowState& state() { return state_; }
  [[nodiscard]] const RowState& state() const { return state_; }

  [[nodiscard]] const DataSummary& get_summary() const override { return summary_; }
  void set_model(const Vector& model, Precision precision, const Executor& executor) override;
  void set_direction(const Vector& direction, const Executor& executor) override;
  std::vector<LineDerivatives> differentiate_along_direction(std::span<const double> step_sizes,
                                                             const Executor& executor) override;
  void apply_step(double step_size, const Executor& executor) override;
  std::vector<LineDerivatives> differentiate_intercept(std::span<const double> shifts,
                                                       const Executor& executor) override;
  void set_envelope(const Envelope& envelope, const Executor& executor) override;
  DualProduct update_duals(const Executor& executor) override;
  void correct_duals(const Vector& direction, const Executor& executor) override;
  CompensatedVector multiply_duals_compensated(const Executor& executor) override;
  GapSums sum_gap_terms(const GapQuery& query, const Executor& executor) override;
  GramResult compute_gram(const GramRequest& request, const Executor& executor) override;
  void add_hessian_product(const Vector& vector, Vector& total, const Executor& executor) override;
  ColumnCurvatures sum_column_curvatures(const Executor& executor) override;

  [[nodiscard]] bool can_sample_hessian() const override { return true; }
  Buffer<float> sample_hessian_rows(Index count, const Executor& executor) override;
  [[nodiscard]] std::unique_ptr<DataTerm> sample_rows(Index count,
                                                      double cost_fraction) const override;
  [[nodiscard]] std::unique_ptr<DataTerm> select_working_set(Index extra_count) const override;

 private:
  [[nodiscard]] Eigen::ArrayXd multiply_rows(const Vector& vector, const Executor& executor) const;
  [[nodiscard]] const HessianRows& get_hessian_rows();
  [[nodiscard]] std::unique_ptr<DataTerm> create_subset(RowState subset) const;

  const ProblemSet& problems_;
  RowState state_;
  DataSummary summary_;
  std::shared_ptr<GramCache> gram_cache_;  ///< Shared with subsets, whose Hessians are close.
  std::optional<HessianRows> hessian_rows_;
};

}  // namespace swiftmargin

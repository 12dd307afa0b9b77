#pragma once

#include "problem/data_term.hpp"
#include "problem/problem.hpp"

namespace swiftmargin {

/// The best model with w = 0.
struct ConstantModel {
  double intercept = 0.0;
  double objective = 0.0;  ///< Exactly 0 if that model has no loss, and is therefore optimal.
};

/// Everything about one problem that takes constant space.
struct ProblemSummary {
  Loss loss;
  Penalty penalty;
  Index column_count = 0;
  DataSummary data;
  ConstantModel constant;

  /// The order of magnitude of the scores that the targets call for.
  [[nodiscard]] double get_score_scale() const;

  [[nodiscard]] Vector create_constant_model() const;
};

/// Fills in `summary.constant`. For real targets this overwrites the scores of `term`; for binary
/// ones `term` is not used and may be null.
void fit_constant_model(ProblemSummary& summary, DataTerm* term, const Executor& executor);

[[nodiscard]] ProblemSummary summarize_problem(const ProblemSet& problems, Index problem,
                                               const Executor& executor);

}  // namespace swiftmargin

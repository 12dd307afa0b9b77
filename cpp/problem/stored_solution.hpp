#pragma once

#include "problem/duality_gap.hpp"
#include "problem/row_state.hpp"
#include "problem/solutions.hpp"

// Moves one problem's solution between the caller's memory and a primal solver.
namespace swiftmargin {

[[nodiscard]] inline Vector load_model(const ProblemSet& problems, const Solutions& solutions,
                                       Index problem) {
  const Index column_count = problems.matrix().n_columns;
  Vector model(column_count + 1);
  solutions.weights.load_problem(problem, std::span(model.data(), column_count));
  model[column_count] =
      problems.penalty().intercept.is_fitted ? solutions.intercepts[problem] : 0.0;
  return model;
}

/// Stores the model that `certificate` describes, and the duals of `state` if they are kept.
inline void store_solution(const Solutions& solutions, Index problem, const Vector& model,
                           const Certificate& certificate, const RowState& state) {
  solutions.weights.store_problem(problem, as_span(model), certificate.weight_scale);
  solutions.intercepts[problem] = certificate.intercept;
  const auto duals = solutions.get_duals(problem);
  for (Index position = 0; !duals.empty() && position < state.size(); ++position) {
    duals[state.rows[position]] = state.duals[position];
  }
}

}  // namespace swiftmargin

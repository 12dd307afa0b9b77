#pragma once

#include <functional>
#include <vector>

#include "problem/constant_model.hpp"
#include "problem/data_term.hpp"
#include "solvers/newton/work_counter.hpp"

namespace swiftmargin::newton {

/// The maximum width of a stored Hessian, which then takes 34 MB.
inline constexpr Index kMaxStoredColumns = 2048;

/// Whether over a tenth of the entries are stored, so that the columns are likely to be correlated.
[[nodiscard]] inline bool has_dense_rows(const DataSummary& data, double column_count) {
  return 10.0 * data.entry_count > data.row_count * column_count;
}

/// A few columns of large values. Conjugate gradients are preconditioned by their exact block of H.
/// The gradient overstates the gap in them, so certification refines the duals there.
struct DominantBlock {
  std::vector<Index> columns;

  /// Solves with the Hessian in those columns and the intercept alone. It requires a call to
  /// `sum_column_curvatures` or `multiply_duals_compensated` at the current curvatures.
  std::function<Vector(const Vector&)> solve;
};

/// H = the Hessian of R + sum of D_i (x_i, 1) (x_i, 1)', at a data term's current curvatures.
/// Vectors are the weights followed by the intercept, whose entry is 0 if it is not fitted.
struct Hessian {
  const ProblemSummary& problem;
  DataTerm& term;
  CurvatureSums curvatures;
  WorkCounter& counter;
  const DominantBlock* dominant = nullptr;

  /// Added to the intercept's diagonal entry. If every D_i is 0 that entry would be 0, so it
  /// gets a value that keeps its step within the score scale.
  [[nodiscard]] double get_intercept_damping() const {
    return curvatures.hessian_row_count > 0.0 || !problem.penalty.intercept.is_free()
               ? 0.0
               : problem.constant.objective /
                     (problem.get_score_scale() * problem.get_score_scale());
  }

  /// The work of reading the rows with D_i > 0 once.
  [[nodiscard]] double estimate_pass_work() const {
    const DataSummary& data = term.get_summary();
    return data.pass_work * curvatures.hessian_row_count / data.row_count;
  }

  /// product = H vector
  void multiply(const Vector& vector, Vector& product, const Executor& executor) const {
    const Index last = problem.column_count;
    product = vector;
    problem.penalty.apply_hessian({product.data(), static_cast<std::size_t>(product.size())});
    product[last] += get_intercept_damping() * vector[last];
    term.add_hessian_product(vector, product, executor);
    if (!problem.penalty.intercept.is_fitted) product[last] = 0.0;
    const DataSummary& data = term.get_summary();
    counter.add_visits(curvatures.hessian_row_count, data, 2.0 * data.pass_work);
    counter.add_work(3.0 * static_cast<double>(last));
  }
};

}  // namespace swiftmargin::newton

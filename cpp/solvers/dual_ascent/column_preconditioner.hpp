#pragma once

#include <Eigen/Core>
#include <optional>
#include <vector>

#include "problem/data_term.hpp"
#include "problem/problem.hpp"

// Columns of large values dominate the rows' norms, and so shorten every coordinate step. Both
// preconditioners add a proximal term (w - z)' M (w - z) / 2 on such columns to the objective,
// which reduces their effect on a step. Moving the center z to w from time to time removes its
// bias.
namespace swiftmargin::dual_ascent {

/// The mean of `values`, but at most twice their median, so that a few long rows do not set a scale
/// for all. Reorders them.
[[nodiscard]] double compute_typical_value(std::span<double> values);

/// A full matrix M for a few columns that dwarf the rest, such as prices or timestamps.
///
/// They are taken out of the sparse updates, and replaced by whitened features
/// f = L^-1 (x - means), where L L' = diag(h) + M. Their weights are L'^-1 u, and a step adds a
/// multiple of f to u.
struct DominantColumns {
  /// Reads a sample of the rows, and all of them only if some columns dominate there.
  [[nodiscard]] static std::optional<DominantColumns> find(const ProblemSet& problems,
                                                           const Executor& executor);

  /// Sets `columns`, given each column's mean square divided by h. Returns a mean coordinate's
  /// curvature without them.
  double select_columns(const Vector& squares, const Loss& loss, const DataSummary& data);

  /// Sets `factor` and `whitened_penalty` for M = `metric`. Returns false if that fails.
  [[nodiscard]] bool factorize_metric(Eigen::MatrixXd metric, const Penalty& penalty);

  [[nodiscard]] Index size() const { return std::ssize(columns); }
  [[nodiscard]] Vector to_weights(const Vector& coordinates) const;
  [[nodiscard]] Vector to_coordinates(const Vector& weights) const;

  /// The sum of curvatures[k] (f, 1) (f, 1)' over the features f of rows[k].
  [[nodiscard]] Eigen::MatrixXd sum_hessian(RowIndices rows,
                                            const Eigen::ArrayXd& curvatures) const;

  /// H^-1 residual, where H is the Hessian of the objective in these columns and the intercept
  /// alone, and `hessian` is `sum_hessian` of all rows. Both vectors have the size of a model.
  [[nodiscard]] Vector solve_hessian(Eigen::MatrixXd hessian, const Intercept& intercept,
                                     const Vector& residual) const;

  std::vector<Index> columns;
  Vector means;                      ///< Zero unless the intercept is free, and can absorb them.
  Eigen::MatrixXd factor;            ///< L
  Eigen::MatrixXd whitened_penalty;  ///< L^-1 diag(h) L'^-1
  Eigen::MatrixXd features;          ///< A column for each row of X.
};

/// Whether a few entries of each sampled row make up most of the sample's squared norm.
[[nodiscard]] bool may_have_dominant_columns(const ProblemSet& problems);

/// A column for each row of X, with its entries in `columns`. A negative index gives zeros.
[[nodiscard]] Eigen::MatrixXd extract_columns(const ProblemSet& problems,
                                              std::span<const Index> columns,
                                              const Executor& executor);

/// A row's D_i for DataTerm::correct_duals, at the dual t = `dual`. It is the inverse of the
/// coordinate's curvature, so that the correction costs the least.
[[nodiscard]] double compute_refinement_curvature(const Loss& loss, double dual, double target,
                                                  double cost, double typical_squared_norm);

/// A diagonal M for the many frequent columns of, for example, word counts.
struct DiagonalProximalTerm {
  /// Nothing if it would not shorten `rows`, which have those squared norms, by much.
  /// `column_scales` holds 1 / h, or 0 for the columns to leave out; it is empty for ones.
  [[nodiscard]] static std::optional<DiagonalProximalTerm> find(
      const ProblemSet& problems, RowIndices rows, std::span<const double> squared_norms,
      std::span<const double> column_scales, bool has_frequent_columns, const Executor& executor);

  std::vector<Index> columns;
  std::vector<double> strengths;  ///< M's entry for each of them.
};

/// Whether sparse rows share so much of their norm that the diagonal term pays from the start.
[[nodiscard]] bool has_frequent_columns(const ProblemSet& problems);

}  // namespace swiftmargin::dual_ascent

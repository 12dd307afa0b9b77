#pragma once

#include <Eigen/Core>
#include <vector>

#include "losses/vector_loss.hpp"
#include "problem/constant_model.hpp"
#include "problem/solutions.hpp"

// The one problem that all classes of a ProblemSet form under a vector loss: to minimize
//
//     P(W, b) = sum over classes k of R(w_k, b_k) + sum of c_i l(W x_i + b, y_i).
//
// A model is a Vector that holds the matrix (W, b) by column. Adding a constant to all scores
// changes no loss, so without an L1 term each column of the optimum sums to zero.
namespace swiftmargin::multiclass {

/// A column for each row, with an entry for each class.
using RowValues = Eigen::ArrayXXd;

/// Either refers to a Vector, or maps a Buffer, whose huge pages make random access faster.
using VectorView = const Eigen::Ref<const Vector>&;
using MutableVectorView = Eigen::Ref<Vector>;

class MergedColumns;

struct LabeledRows {
  std::vector<Index> indices;  ///< Increasing.
  std::vector<Index> labels;
  std::vector<double> costs;

  [[nodiscard]] Index size() const { return std::ssize(labels); }
  void append(Index index, Index label, double cost) {
    indices.push_back(index);
    labels.push_back(label);
    costs.push_back(cost);
  }
};

/// What is known of the problem without its rows, which may be on a cluster.
struct Problem {
  /// `problem_costs` is from `sum_problem_costs`, and the data's summary from `summarize_rows`.
  Problem(const ProblemSummary& problem_summary, std::span<const double> problem_costs);

  [[nodiscard]] const Intercept& intercept() const { return summary.penalty.intercept; }
  [[nodiscard]] Index class_count() const { return std::ssize(classes); }
  [[nodiscard]] Index column_count() const { return summary.column_count; }
  [[nodiscard]] Index model_size() const { return class_count() * (column_count() + 1); }
  [[nodiscard]] bool is_smooth() const { return get_loss_info(summary.loss).is_smooth; }

  /// Views a model as a matrix with a row for each class.
  template <class Model>
  [[nodiscard]] auto as_matrix(Model& model) const {
    return Eigen::ArrayXXd::Map(model.data(), class_count(), column_count() + 1);
  }

  /// first' H second for two models, where H is the Hessian of the penalty at l1_ratio = 0.
  [[nodiscard]] double compute_inner_product(VectorView first, VectorView second) const;

  [[nodiscard]] double compute_penalty(VectorView model) const;

  /// Sets `gradient` to that of the penalty's L2 term, which is also the product with its Hessian.
  void differentiate_penalty(VectorView model, MutableVectorView gradient) const;

  /// The penalty's dual norm of a gradient. It includes the intercepts if they are penalized.
  [[nodiscard]] double compute_dual_norm(VectorView gradient) const;

  /// The work of one product with all rows and classes.
  [[nodiscard]] double estimate_pass_work() const { return summary.data.pass_work; }

  /// Sets `constant_intercepts` and `summary.constant`. Under an L1 term, penalized ones stay 0.
  void fit_constant_model(const Executor& executor);

  [[nodiscard]] Vector create_constant_model() const;
  [[nodiscard]] Vector load_model(const Solutions& solutions) const;
  void store_model(VectorView model, const Solutions& solutions) const;

  ProblemSummary summary;  ///< Its constant model holds only the objective.
  const VectorLoss& loss;

  /// The problem of each label. Free intercepts remove a class without rows: its optimal intercept
  /// is minus infinity.
  std::vector<Index> classes;
  Eigen::ArrayXd class_costs;
  Eigen::ArrayXd penalties;          ///< h, then the intercepts' penalty.
  Eigen::ArrayXd inverse_penalties;  ///< With 0 for an intercept that is not penalized.
  Eigen::ArrayXd constant_intercepts;

  /// If not null, the problem is on its columns, and a Solutions on the original ones.
  const MergedColumns* merged_columns = nullptr;

  double transfer_work = 0.0;  ///< The work of receiving one number from a cluster.
};

/// The problem on the rows of a ProblemSet. Each row is positive in one problem, which is its
/// class.
struct LocalProblem : Problem {
  LocalProblem(const ProblemSet& problem_set, std::span<const double> problem_costs);

  [[nodiscard]] const Matrix& matrix() const { return problems.matrix(); }

  /// The square of the penalty's dual norm of (x, 1).
  [[nodiscard]] double get_squared_row_norm(Index row) const {
    return problems.squared_norms()[row] + inverse_penalties[column_count()];
  }

  /// Whether the data are scaled so that float32 is accurate enough for a search direction.
  [[nodiscard]] bool allows_float32() const;

  /// `probabilities` is the q of each row's dual; see VectorLoss.
  void store_duals(const RowValues& probabilities, const Solutions& solutions) const;

  const ProblemSet& problems;
  LabeledRows rows;
};

/// The total cost of each problem's positive rows.
[[nodiscard]] std::vector<double> sum_problem_costs(const ProblemSet& problems);

/// The summary of the rows, whose `pass_work` covers all classes.
[[nodiscard]] DataSummary summarize_rows(const ProblemSet& problems);

}  // namespace swiftmargin::multiclass

#pragma once

#include <Eigen/Core>

#include "problem/data_term.hpp"
#include "streaming/update.hpp"

namespace swiftmargin::streaming {

/// The sum of c_i l(W (x_i - m) + u, y_i) over a batch, for one problem or for all classes of a
/// vector loss. A model holds (W, u) by column, and m is the state's shift.
class BatchTerm {
 public:
  /// `matrix` is the batch's matrix, or that with renumbered columns. Borrows its arguments.
  BatchTerm(const Batch& batch, const Matrix& matrix, RowIndices rows,
            std::span<const double> shift, Index problem);

  [[nodiscard]] Index get_output_count() const { return scores_.rows(); }

  /// Converts the intercepts of a model from b to u = b + W m, or back if `sign` is -1.
  void shift_intercepts(Vector& model, double sign) const;

  void set_model(const Vector& model, const Executor& executor);

  /// Whether the loss is exponential, at scores too large for Newton's method to start from.
  [[nodiscard]] bool is_near_overflow() const {
    return get_loss_info(batch_.loss).link == Link::kLog && scores_.maxCoeff() > 100.0;
  }

  /// Computes the change of each score along `direction`, for the next two functions.
  void set_direction(const Vector& direction, const Executor& executor);
  [[nodiscard]] LineDerivatives differentiate_along_direction(double step_size) const;
  void apply_step(double step_size) { scores_ += step_size * score_changes_; }

  /// Returns the summed loss, and caches its derivatives for the functions below.
  double update_derivatives();

  [[nodiscard]] Vector compute_gradient(const Executor& executor) const;
  [[nodiscard]] Vector multiply_hessian(const Vector& vector, const Executor& executor) const;

  /// Each row's second derivative in the score of each output, with a column for each row.
  [[nodiscard]] Eigen::ArrayXXd compute_output_curvatures() const;

  /// The sum of factors_i (x_i, 1)', with the entries of x squared if `squares_entries`.
  [[nodiscard]] Vector sum_rows(const Eigen::ArrayXXd& factors, bool squares_entries,
                                const Executor& executor) const;

  /// The Hessian's block for two outputs. Requires the original column indices.
  [[nodiscard]] Eigen::MatrixXd compute_hessian_block(Index first, Index second,
                                                      const Executor& executor) const;

 private:
  [[nodiscard]] Eigen::ArrayXXd multiply_rows(Vector model, const Executor& executor) const;

  /// Converts a gradient with respect to (W, b) to one with respect to (W, u).
  [[nodiscard]] Vector convert_gradient(Vector gradient) const;

  /// Each row's second derivative in the scores of two outputs.
  [[nodiscard]] Eigen::ArrayXd get_curvatures(Index first, Index second) const;

  [[nodiscard]] Index get_label(Index position) const {
    return static_cast<Index>(targets_[position]);
  }

  const Batch& batch_;
  const Matrix& matrix_;
  RowIndices rows_;
  std::span<const double> shift_;
  bool is_vector_loss_;
  Eigen::ArrayXd costs_;
  Eigen::ArrayXd targets_;  ///< Class indices for a vector loss.

  // A column for each row, with an entry for each output.
  Eigen::ArrayXXd scores_;
  Eigen::ArrayXXd score_changes_;
  Eigen::ArrayXXd loss_derivatives_;  ///< c l'
  Eigen::ArrayXXd curvatures_;        ///< c l'', or the probabilities of a vector loss.
};

}  // namespace swiftmargin::streaming

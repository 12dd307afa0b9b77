#pragma once

#include <span>
#include <vector>

#include "losses/loss.hpp"
#include "matrix/dataset.hpp"
#include "solvers/sgd/objective.hpp"
#include "solvers/sgd/row_terms.hpp"

namespace swiftmargin::sgd {

/// The mean loss of a linear model, scaled as in Vaswani et al. (2019). The intercept is the last
/// parameter. Borrows the dataset.
class FiniteSum final : public Objective {
 public:
  /// `terms` come from compute_row_terms with the same preconditioner.
  FiniteSum(const Dataset& data, const Loss& loss, std::vector<Index> rows,
            AlignedVector<RowTerm> terms, SharedPreconditioner preconditioner);

  /// Creates the problem without preconditioning.
  [[nodiscard]] static FiniteSum create(const Dataset& data, const Loss& loss,
                                        std::span<const double> targets,
                                        std::span<const double> sample_weights, bool fit_intercept,
                                        const Executor& executor);

  /// Returns the same function, with a preconditioner for steps of `batch_size` rows.
  [[nodiscard]] FiniteSum create_preconditioned(Index batch_size, const Executor& executor) const;

  [[nodiscard]] const Matrix& get_matrix() const { return data_.matrix(); }
  [[nodiscard]] const RowTerm& get_term(Index row) const { return terms_[row]; }
  [[nodiscard]] const Loss& get_loss() const { return loss_; }
  [[nodiscard]] const DiagonalPreconditioner& get_preconditioner() const {
    return *preconditioner_;
  }
  [[nodiscard]] bool has_intercept() const { return preconditioner_->has_intercept(); }

  [[nodiscard]] Index get_parameter_count() const override {
    return data_.n_columns() + static_cast<Index>(has_intercept());
  }
  [[nodiscard]] RowIndices get_rows() const override { return rows_; }

  Evaluation evaluate(std::span<const double> coef, RowIndices rows,
                      AlignedVector<double>* gradient, const Executor& executor) const override;
  std::optional<StopReason> take_steps(RowIndices order, Index batch_size, Stepper& stepper,
                                       const Executor& executor) const override;
  [[nodiscard]] bool has_sparse_steps(Index batch_size) const override;

  /// An iterate holds the weights, the intercept and a scalar a. The true weights are those stored
  /// minus a D m, so a centered step still costs O(nonzeros of the row).
  [[nodiscard]] Index get_iterate_size() const override { return data_.n_columns() + 2; }
  void convert_to_coef(AlignedVector<double>& iterate) const override;

  void precondition(AlignedVector<double>& gradient) const override;
  [[nodiscard]] double compute_preconditioned_norm(AlignedVector<double>& gradient) const override;
  [[nodiscard]] std::optional<std::vector<Index>> select_inlier_rows() const override;

  /// The maximum second derivative of the loss; infinite if it is not smooth.
  [[nodiscard]] double get_loss_smoothness() const;

  /// Returns weight_i ||x_i||^2 for each of `get_rows()`, where x_i is the preconditioned row.
  [[nodiscard]] std::vector<double> compute_weighted_squared_norms() const;

  /// Returns the mean of weight_i x_i (x_i . vector) over the preconditioned rows. The largest
  /// eigenvalue of this operator, times `get_loss_smoothness()`, is L.
  [[nodiscard]] AlignedVector<double> multiply_gram(std::span<const double> vector,
                                                    const Executor& executor) const;

 private:
  /// Whether a batch has so many entries that a dense gradient costs little more than a sparse one.
  [[nodiscard]] bool is_large_batch(Index batch_size) const;

  const Dataset& data_;
  Loss loss_;
  std::vector<Index> rows_;
  AlignedVector<RowTerm> terms_;
  SharedPreconditioner preconditioner_;
};

}  // namespace swiftmargin::sgd

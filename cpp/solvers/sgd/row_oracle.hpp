#pragma once

#include <cmath>

#include "solvers/sgd/row_loss.hpp"
#include "solvers/sgd/row_update.hpp"
#include "solvers/sgd/stepper.hpp"

namespace swiftmargin::sgd {

/// The gradient oracle (see Stepper) for one row per step. The gradient is a multiple of the row,
/// so a trial of the line search costs O(1).
template <class Rows>
class RowOracle {
 public:
  RowOracle(const FiniteSum& objective, const Rows& rows, RowIndices order,
            const Executor& executor)
      : objective_(objective),
        loss_(objective.get_loss()),
        updater_(objective),
        stream_(rows, order, executor) {}

  [[nodiscard]] bool has_batch() const { return stream_.has_row(); }
  void advance() { stream_.advance(); }

  bool compute_gradient(const Iterate& iterate) {
    __builtin_prefetch(&objective_.get_term(stream_.index(RowStream<Rows>::kPrefetchDistance)));
    term_ = objective_.get_term(stream_.index());
    score_ = updater_.compute_score(iterate, stream_, term_);
    derivative_ = loss_.compute_derivative(term_, score_);
    return std::isfinite(score_);
  }

  [[nodiscard]] double get_smoothness() const { return loss_.get_row_smoothness(term_); }

  [[nodiscard]] LineSearchStart start_line_search() const {
    return {.loss = compute_trial_loss(0.0),
            .squared_gradient_norm = derivative_ * derivative_ * term_.squared_norm,
            .sensitivity = std::abs(derivative_ * score_)};
  }

  [[nodiscard]] double compute_trial_loss(double step) const {
    return loss_.compute_value(term_, score_ - (step * derivative_ * term_.squared_norm));
  }

  void apply_update(Iterate& iterate, double step) const {
    if (derivative_ != 0.0)
      updater_.apply_update(iterate, stream_.row(), term_, step * derivative_);
  }

 private:
  const FiniteSum& objective_;
  RowLoss loss_;
  RowUpdater updater_;
  RowStream<Rows> stream_;
  RowTerm term_{};
  double score_ = 0.0;
  double derivative_ = 0.0;
};

}  // namespace swiftmargin::sgd

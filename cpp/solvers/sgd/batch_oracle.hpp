#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "matrix/products.hpp"
#include "solvers/sgd/row_loss.hpp"
#include "solvers/sgd/row_update.hpp"
#include "solvers/sgd/stepper.hpp"

namespace swiftmargin::sgd {

/// The gradient oracle (see Stepper) for mini-batches, at O(nonzeros of the batch) per step.
/// The scores are computed in parallel.
class BatchOracle {
 public:
  BatchOracle(const FiniteSum& objective, RowIndices order, Index batch_size,
              const Executor& executor)
      : objective_(objective),
        matrix_(objective.get_matrix()),
        loss_(objective.get_loss()),
        updater_(objective),
        order_(order),
        batch_size_(batch_size),
        executor_(executor),
        scores_(batch_size),
        derivatives_(batch_size),
        gradient_products_(batch_size) {}

  [[nodiscard]] bool has_batch() const { return !order_.empty(); }
  void advance() { order_ = order_.subspan(batch_size_); }

  bool compute_gradient(const Iterate& iterate) {
    const double normalizer = 1.0 / static_cast<double>(batch_size_);
    executor_.for_each_chunk(batch_size_, matrix_.estimate_row_work(), [&](Index begin, Index end) {
      matrix_.visit([&](const auto& view) {
        // The stream extends past this batch, so that it prefetches the next one.
        RowStream stream(view, order_.subspan(begin), executor_);
        for (Index k = begin; k < end; ++k, stream.advance()) {
          scores_[k] = updater_.compute_score(iterate, stream, get_term(k));
          derivatives_[k] = normalizer * loss_.compute_derivative(get_term(k), scores_[k]);
        }
      });
    });
    return std::ranges::all_of(scores_, [](double score) { return std::isfinite(score); });
  }

  [[nodiscard]] static double get_smoothness() { return 0.0; }

  /// Computes x_k . g for each row, so that a trial costs O(batch size).
  LineSearchStart start_line_search() {
    gradient_.resize(matrix_.n_columns, 0.0);
    for_each_active_row(
        [&](const auto& row, Index k) { add_scaled(row, derivatives_[k], gradient_.data()); });
    multiply(matrix_, order_.first(batch_size_), gradient_.data(), gradient_products_.data(),
             executor_);
    for_each_active_row([&](const auto& row, Index) {
      for (Index entry = 0; entry < row.size; ++entry) gradient_[row.column(entry)] = 0.0;
    });
    const double intercept_gradient =
        objective_.has_intercept() ? std::accumulate(derivatives_.begin(), derivatives_.end(), 0.0)
                                   : 0.0;
    LineSearchStart start{
        .loss = compute_trial_loss(0.0), .squared_gradient_norm = 0.0, .sensitivity = 0.0};
    for (Index k = 0; k < batch_size_; ++k) {
      gradient_products_[k] += intercept_gradient;
      start.squared_gradient_norm += derivatives_[k] * gradient_products_[k];
      start.sensitivity += std::abs(derivatives_[k] * scores_[k]);
    }
    return start;
  }

  [[nodiscard]] double compute_trial_loss(double step) const {
    double sum = 0.0;
    for (Index k = 0; k < batch_size_; ++k) {
      sum += loss_.compute_value(get_term(k), scores_[k] - (step * gradient_products_[k]));
    }
    return sum / static_cast<double>(batch_size_);
  }

  void apply_update(Iterate& iterate, double step) const {
    for_each_active_row([&](const auto& row, Index k) {
      updater_.apply_update(iterate, row, get_term(k), step * derivatives_[k]);
    });
  }

 private:
  [[nodiscard]] const RowTerm& get_term(Index k) const { return objective_.get_term(order_[k]); }

  /// Calls `action(row, k)` for each row of the batch with a nonzero derivative.
  template <class Action>
  void for_each_active_row(const Action& action) const {
    matrix_.visit([&](const auto& view) {
      for (Index k = 0; k < batch_size_; ++k) {
        if (derivatives_[k] != 0.0) action(view.row(order_[k]), k);
      }
    });
  }

  const FiniteSum& objective_;
  const Matrix& matrix_;
  RowLoss loss_;
  RowUpdater updater_;
  RowIndices order_;
  Index batch_size_;
  const Executor& executor_;
  std::vector<double> scores_;
  std::vector<double> derivatives_;
  std::vector<double> gradient_products_;
  AlignedVector<double> gradient_;  ///< Scratch space, zero between calls.
};

}  // namespace swiftmargin::sgd

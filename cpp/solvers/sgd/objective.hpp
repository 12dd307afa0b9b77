#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/allocator.hpp"
#include "parallel/executor.hpp"
#include "solvers/driver.hpp"

namespace swiftmargin::sgd {

class Stepper;

/// Means over a list of rows.
struct Evaluation {
  double loss = 0.0;
  double error_rate = 0.0;     ///< For classification. A score of zero is an error.
  double second_moment = 0.0;  ///< Mean preconditioned ||grad f_i||^2. FiniteSum only.
};

/// The function f = mean of f_i that SGD minimizes. Only `evaluate` is essential; an objective
/// with sparse gradients also overrides `take_steps`.
class Objective {
 public:
  virtual ~Objective() = default;

  [[nodiscard]] virtual Index get_parameter_count() const = 0;

  /// The indices of the terms of the mean, possibly with repeats.
  [[nodiscard]] virtual RowIndices get_rows() const = 0;

  /// Returns the mean loss of `rows` at `coef`, and stores its gradient unless `gradient` is null.
  virtual Evaluation evaluate(std::span<const double> coef, RowIndices rows,
                              AlignedVector<double>* gradient, const Executor& executor) const = 0;

  /// Override this if the gradient is cheaper without the loss.
  virtual void compute_gradient(std::span<const double> coef, RowIndices rows,
                                AlignedVector<double>& gradient, const Executor& executor) const {
    evaluate(coef, rows, &gradient, executor);
  }

  /// Takes one step per `batch_size` rows of `order`. Returns the reason if a step fails.
  /// The default costs one gradient and O(parameter count) per step.
  virtual std::optional<StopReason> take_steps(RowIndices order, Index batch_size, Stepper& stepper,
                                               const Executor& executor) const;

  /// Whether a step updates few parameters. This selects the memory layout of the iterate.
  [[nodiscard]] virtual bool has_sparse_steps(Index /*batch_size*/) const { return false; }

  /// An iterate may have auxiliary entries after the parameters, initially zero.
  /// `convert_to_coef` merges them into the parameters and removes them.
  [[nodiscard]] virtual Index get_iterate_size() const { return get_parameter_count(); }
  virtual void convert_to_coef(AlignedVector<double>& /*iterate*/) const {}

  /// Steps follow P g, for a preconditioner P that is the identity by default.
  virtual void precondition(AlignedVector<double>& /*gradient*/) const {}

  /// Returns sqrt(g . P g), and may overwrite `gradient`.
  [[nodiscard]] virtual double compute_preconditioned_norm(AlignedVector<double>& gradient) const;

  /// Returns the rows without those of outlying norm, or nothing if there are no such outliers.
  [[nodiscard]] virtual std::optional<std::vector<Index>> select_inlier_rows() const { return {}; }
};

[[nodiscard]] double compute_norm(std::span<const double> vector);

/// False if `coef` is not finite, or so large that evaluating the objective could overflow.
[[nodiscard]] inline bool is_in_safe_range(std::span<const double> coef) {
  return compute_norm(coef) < 1e75;
}

}  // namespace swiftmargin::sgd

#pragma once

#include <cstdint>
#include <span>

#include "matrix/dataset.hpp"
#include "solvers/sgd/finite_sum.hpp"
#include "solvers/sgd/options.hpp"

// The one-vs-rest problems of the accelerated perceptron, for batch and streaming training.
namespace swiftmargin::perceptron {

/// Problem k has y = +1 in `positive_rows[positive_offsets[k] : positive_offsets[k + 1]]`, and
/// y = -1 elsewhere. All members are borrowed.
struct TrainingData {
  const Dataset& data;
  std::span<const double> sample_weights;
  std::span<const Index> positive_offsets;
  RowIndices positive_rows;
  bool fit_intercept;
};

/// The models of all the problems, in the caller's memory.
struct ModelView {
  std::span<double> weights;  ///< Row-major, of shape (column count, problem count).
  std::span<double> intercepts;

  /// The index after the last weight is that of the intercept.
  [[nodiscard]] double& get_parameter(Index problem, Index index) const {
    const Index position = (index * std::ssize(intercepts)) + problem;
    return position < std::ssize(weights) ? weights[position] : intercepts[problem];
  }
};

/// Builds the preconditioned squared-hinge objective of each problem from their shared parts.
/// Borrows `training` and `rows`.
class ObjectiveFactory {
 public:
  ObjectiveFactory(const TrainingData& training, const sgd::WeightedRows& rows,
                   sgd::SharedPreconditioner preconditioner, const Executor& executor);

  [[nodiscard]] sgd::FiniteSum create_objective(Index problem) const;

 private:
  const TrainingData& training_;
  const sgd::WeightedRows& rows_;
  sgd::SharedPreconditioner preconditioner_;
  AlignedVector<sgd::RowTerm> negative_terms_;
};

/// Accelerated SGD on shuffled rows, with the step of a row of mean norm.
[[nodiscard]] sgd::SgdOptions create_options(const sgd::DiagonalPreconditioner& preconditioner,
                                             Index rho, std::uint64_t seed);

}  // namespace swiftmargin::perceptron

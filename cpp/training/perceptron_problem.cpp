#include "training/perceptron_problem.hpp"

#include <cmath>
#include <utility>

#include "solvers/sgd/row_loss.hpp"

namespace swiftmargin::perceptron {
namespace {

/// A row is rescaled if its squared norm differs from the mean by more than this factor.
/// Rescaling preserves separability, but on noisy data it moves the optimum.
constexpr double kSquaredNormTolerance = 10.0;

}  // namespace

ObjectiveFactory::ObjectiveFactory(const TrainingData& training, const sgd::WeightedRows& rows,
                                   sgd::SharedPreconditioner preconditioner,
                                   const Executor& executor)
    : training_(training),
      rows_(rows),
      preconditioner_(std::move(preconditioner)),
      negative_terms_(
          sgd::compute_row_terms(training.data, rows.weights, *preconditioner_, executor)) {
  for (sgd::RowTerm& term : negative_terms_) {
    const double ratio = std::max(term.squared_norm / preconditioner_->mean_squared_norm, 1e-100);
    const double clamped = std::clamp(ratio, 1.0 / kSquaredNormTolerance, kSquaredNormTolerance);
    term.target = -std::sqrt(clamped / ratio);
  }
}

sgd::FiniteSum ObjectiveFactory::create_objective(Index problem) const {
  AlignedVector<sgd::RowTerm> terms = negative_terms_;
  const auto& offsets = training_.positive_offsets;
  for (Index k = offsets[problem]; k < offsets[problem + 1]; ++k) {
    terms[training_.positive_rows[k]].target *= -1.0;
  }
  return {training_.data, sgd::create_squared_hinge(), rows_.indices, std::move(terms),
          preconditioner_};
}

sgd::SgdOptions create_options(const sgd::DiagonalPreconditioner& preconditioner, Index rho,
                               std::uint64_t seed) {
  return {.step_rule = sgd::StepRule::kCapped,
          .step = 1.0 / preconditioner.mean_squared_norm,
          .rho = static_cast<double>(rho),
          .sampling = sgd::Sampling::kShuffle,
          .seed = seed};
}

}  // namespace swiftmargin::perceptron

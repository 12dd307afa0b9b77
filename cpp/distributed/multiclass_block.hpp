#pragma once

#include "distributed/block.hpp"

// The workers' side of a fit with a vector loss. A block keeps no state: scores take as long to
// store and move as to recompute, so each request carries the model.
namespace swiftmargin::distributed {

/// A request is one operation. All but the first are followed by the problems' total costs, the
/// model and their own arguments, and are methods of multiclass::DataTerm. Arrays are returned in
/// Response::multiclass_sums.
enum class MulticlassOperation : std::uint8_t {
  kSummarize,  ///< Also returns each problem's cost.
  kSumLosses,
  kSumInterceptTerms,
  kDifferentiateLine,  ///< Direction, step sizes
  kComputeGradient,
  kMultiplyHessian,        ///< Vector
  kSumColumnCurvatures,    ///< Whether to square the entries
  kEstimateHessianBlocks,  ///< Whether they are coupled, sample fraction
  kSumCertificateTerms,
};

/// Returns the serialized Response.
[[nodiscard]] Bytes execute_multiclass_request(const BlockProblem& block, ByteView request,
                                               const Executor& executor);

}  // namespace swiftmargin::distributed

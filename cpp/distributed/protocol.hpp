#pragma once

#include <array>

#include "distributed/serialization.hpp"
#include "matrix/compensated.hpp"
#include "matrix/statistics.hpp"
#include "problem/sums.hpp"

// A block is the rows that one task of a cluster holds. In a round, the client sends the same
// request to every block and receives the sum of their responses.
namespace swiftmargin::distributed {

/// A request is a sequence of operations, each followed by its arguments. Most are methods of
/// DataTerm. A model or direction whose weights are all zero is sent as its intercept alone.
enum class Operation : std::uint8_t {
  kSummarize,
  kSetModel,                     ///< Model, Precision
  kSetDirection,                 ///< Direction
  kDifferentiateAlongDirection,  ///< Step sizes
  kApplyStep,                    ///< Step size
  kDifferentiateIntercept,       ///< Shifts
  kSetEnvelope,                  ///< Envelope
  kUpdateDuals,
  kScaleDuals,    ///< DualScaling
  kCorrectDuals,  ///< Direction
  kMultiplyDualsCompensated,
  kSumGapTerms,      ///< GapQuery
  kComputeGram,      ///< Shift, whether float64 is needed
  kMultiplyHessian,  ///< Direction
  kSumColumnCurvatures,
  kSetUniformCurvatures,     ///< The curvature
  kSetRefinementCurvatures,  ///< A typical squared norm
  kSumDominantHessian,       ///< The columns, means and flattened factor of DominantColumns
};

/// The results of a request. Each operation fills its own fields, and the other arrays stay empty.
struct Response {
  DataSummary summary;
  DualSums duals;
  CurvatureSums curvatures;
  EnvelopeSums envelope;
  GapSums gap_terms;
  double rows_read = 0.0;
  bool may_have_dominant_columns = false;  ///< In any block.
  std::vector<LineDerivatives> derivatives;
  std::vector<double> gram;              ///< The lower triangle, column by column.
  std::vector<double> dominant_hessian;  ///< Column by column.
  ColumnMoments moments;
  std::vector<double> multiclass_sums;  ///< See MulticlassOperation.

  /// The model index of each entry of the vectors below. Empty if they cover every column.
  std::vector<std::uint32_t> columns;
  std::array<std::vector<double>, 2> column_sums;
  std::array<std::vector<double>, 2> column_curvatures;  ///< The fields of ColumnCurvatures.
  CompensatedVector compensated_sums;

  [[nodiscard]] Bytes serialize() const;
  [[nodiscard]] static Response deserialize(ByteView bytes);
};

/// Adds serialized responses in order. The sum covers every column.
[[nodiscard]] Bytes add_responses(std::span<const ByteView> responses, Index column_count);

}  // namespace swiftmargin::distributed

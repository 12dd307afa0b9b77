#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "matrix/matrix.hpp"

namespace swiftmargin {

/// SciPy's CSC arrays for weights of shape (model count, n_columns). They are borrowed and not
/// validated, since a check of all of them would cost more than scoring a row.
template <class Value, class Integer>
struct CscWeights {
  std::span<const Integer> offsets;  ///< n_columns + 1 of them.
  std::span<const Integer> models;
  std::span<const Value> values;
};

using SparseWeights =
    std::variant<CscWeights<float, std::int32_t>, CscWeights<double, std::int32_t>,
                 CscWeights<float, std::int64_t>, CscWeights<double, std::int64_t>>;

/// scores += weights x, for one row. An entry of the row that is not finite or has an invalid
/// column makes a score NaN. Throws std::invalid_argument if it reads an invalid offset or model.
void add_sparse_scores(const Matrix& matrix, Index row, const SparseWeights& weights,
                       std::span<double> scores);

}  // namespace swiftmargin

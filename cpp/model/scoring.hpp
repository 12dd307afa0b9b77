#pragma once

#include "matrix/block_products.hpp"
#include "model/scorer.hpp"

namespace swiftmargin {

/// Passes the scores of `rows` to `consume`, a block of rows at a time. Throws as check_entries
/// does for an invalid entry that it reads, and std::invalid_argument for any other non-finite
/// score.
void score_rows(const Matrix& matrix, RowIndices rows, const Scorer& scorer,
                const Executor& executor, const BlockConsumer<double>& consume);

/// Whether the rows amortize copying the weights into the matrix product's layout. That copy must
/// be small, or about as large as the rows.
[[nodiscard]] bool uses_block_product(const Matrix& matrix, Index row_count, const Scorer& scorer);

}  // namespace swiftmargin

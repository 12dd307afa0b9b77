#pragma once

#include <functional>

#include "base/random.hpp"
#include "matrix/matrix.hpp"

namespace swiftmargin {

/// Calls `visit` on one or more batches that together are a random permutation of `rows`, which
/// must be sorted.
///
/// Where random access to a row costs more than reading it, this is a block shuffle: each batch, or
/// window, shuffles the rows of at least 128 randomly chosen blocks of adjacent rows, so data
/// sorted by class is still mixed. Blocks are 8 KiB for short rows. They are 1 MiB for a matrix
/// above 1 GiB, which may be memory-mapped; the next window is then read ahead during the current
/// one.
void visit_shuffled(const Matrix& matrix, RowIndices rows, Random& random,
                    const std::function<void(RowIndices)>& visit);

}  // namespace swiftmargin

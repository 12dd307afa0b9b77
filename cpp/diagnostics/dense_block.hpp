#pragma once

#include <span>
#include <vector>

#include "matrix/dataset.hpp"

namespace swiftmargin::diagnostics {

/// Returns rows [begin, end) as a row-major array of `width` columns. Column j is copied to
/// `column_map[j]`, or omitted if that is negative.
[[nodiscard]] std::vector<double> copy_dense_block(const Dataset& data, Index begin, Index end,
                                                   std::span<const Index> column_map, Index width);

}  // namespace swiftmargin::diagnostics

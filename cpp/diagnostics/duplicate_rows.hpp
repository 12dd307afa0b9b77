#pragma once

#include <vector>

#include "matrix/dataset.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin::diagnostics {

/// Returns, for each row, the index of the first row equal to it. The order of the stored entries
/// and explicit zeros are ignored.
[[nodiscard]] std::vector<Index> find_duplicate_rows(const Dataset& data, const Executor& executor);

}  // namespace swiftmargin::diagnostics

#pragma once

#include <cstdint>
#include <span>

namespace swiftmargin {

/// The type of all sizes and indices. 64 bits, so a matrix may have more than 2^31 entries.
using Index = std::int64_t;

/// Row indices in processing order. The caller guarantees that they are in range.
using RowIndices = std::span<const Index>;

}  // namespace swiftmargin

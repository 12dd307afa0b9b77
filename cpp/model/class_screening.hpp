#pragma once

#include "model/scorer.hpp"
#include "parallel/executor.hpp"

// Finds the argmax of many scores in float32, where a bound on the rounding error proves it.
namespace swiftmargin {

inline constexpr Index kUndecided = -1;

/// Whether `screen_classes` applies, and saves time.
[[nodiscard]] bool uses_class_screening(const Matrix& matrix, Index row_count,
                                        const Scorer& scorer);

/// Writes the class of each row for which float32 scores prove it, and else kUndecided.
void screen_classes(const Matrix& matrix, RowIndices rows, const Scorer& scorer, Index* classes,
                    const Executor& executor);

}  // namespace swiftmargin

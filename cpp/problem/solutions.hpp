#pragma once

#include <cstdint>
#include <span>

#include "model/weights.hpp"

namespace swiftmargin {

enum class StartKind : std::uint8_t {
  kCold,      ///< The solutions are all zero.
  kWarm,      ///< They are from an earlier fit, whose rows may have been different.
  kSameRows,  ///< They are from a fit on these rows, so the duals need no validation.
};

/// The solutions of a ProblemSet, in the caller's memory. A fit starts from them and overwrites
/// them.
struct Solutions {
  Weights weights;
  std::span<double> intercepts;
  std::span<double> duals;  ///< Each problem's theta in turn, by row; empty if they are not kept.

  [[nodiscard]] std::span<double> get_duals(Index problem) const {
    const Index row_count = std::ssize(duals) / std::ssize(intercepts);
    return duals.subspan(problem * row_count, row_count);
  }
};

}  // namespace swiftmargin

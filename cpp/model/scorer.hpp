#pragma once

#include <optional>

#include "model/sparse_weights.hpp"

namespace swiftmargin {

/// A non-owning view of `count` linear models.
struct Scorer {
  Index count = 0;
  const double* weights = nullptr;  ///< Shape (n_columns, count), in C order.
  const double* intercepts = nullptr;
  std::optional<SparseWeights> sparse_weights{};  ///< Replaces `weights`.
};

}  // namespace swiftmargin

#pragma once

#include <algorithm>
#include <vector>

#include "base/random.hpp"
#include "solvers/sgd/options.hpp"

namespace swiftmargin::sgd {

/// An infinite sequence of row indices, which does not depend on the counts passed to `draw_rows`.
class Sampler {
 public:
  Sampler(RowIndices rows, Sampling sampling, std::uint64_t seed)
      : rows_(rows.begin(), rows.end()), sampling_(sampling), random_(seed) {}

  /// Returns the next `count` row indices, valid until the next call.
  RowIndices draw_rows(Index count) {
    const Index row_count = std::ssize(rows_);
    drawn_.resize(count);
    if (sampling_ == Sampling::kReplacement) {
      for (Index& row : drawn_) row = rows_[random_.draw_index(row_count)];
      return drawn_;
    }
    for (Index filled = 0; filled < count;) {
      if (position_ == 0 && sampling_ == Sampling::kShuffle) random_.shuffle(rows_);
      const Index length = std::min(count - filled, row_count - position_);
      std::copy_n(rows_.begin() + position_, length, drawn_.begin() + filled);
      filled += length;
      position_ = (position_ + length) % row_count;
    }
    return drawn_;
  }

 private:
  std::vector<Index> rows_;
  std::vector<Index> drawn_;
  Index position_ = 0;
  Sampling sampling_;
  Random random_;
};

}  // namespace swiftmargin::sgd

#pragma once

#include <cstdint>
#include <optional>

#include "matrix/dataset.hpp"
#include "matrix/renumbered_matrix.hpp"

namespace swiftmargin::distributed {

/// A block's rows restricted to the columns in which they have entries, so that the block's work
/// and messages do not grow with the width of X. That copies the column indices. A block that is
/// dense, or narrow enough for a Gram matrix, keeps every column.
class CompactDataset {
 public:
  /// Borrows `data`.
  CompactDataset(const Dataset& data, const Executor& executor);

  [[nodiscard]] const Dataset& get_data() const { return compact_ ? *compact_ : original_; }

  /// The model index of each column, then that of the intercept. Empty if every column is kept.
  [[nodiscard]] std::span<const std::uint32_t> get_columns() const {
    if (!renumbered_) return {};
    return renumbered_->get_columns();
  }

 private:
  const Dataset& original_;
  std::optional<RenumberedMatrix> renumbered_;
  std::optional<Dataset> compact_;
};

}  // namespace swiftmargin::distributed

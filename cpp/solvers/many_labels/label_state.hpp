#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "matrix/matrix.hpp"

namespace swiftmargin::many_labels {

/// Calls `action(rows)` for a CSR matrix. It does nothing for a dense one.
template <class Action>
void visit_sparse_rows(const Matrix& matrix, const Action& action) {
  matrix.visit([&]<class Rows>(const Rows& view) {
    if constexpr (!Rows::Row::kDense) action(view);
  });
}

struct WorkingRow {
  Index row = 0;
  double target = 0.0;
  double cost = 0.0;
  double dual = 0.0;  ///< t = theta / cost

  /// Whether the row stays in the working set whatever its score.
  [[nodiscard]] bool is_retained() const { return dual != 0.0 || target > 0.0; }
};

/// A weight vector, as the columns of the working set and their values.
struct CompactWeights {
  std::vector<std::int32_t> columns;
  std::vector<float> values;

  [[nodiscard]] double compute_norm() const {
    double sum = 0.0;
    for (const double value : values) sum += value * value;
    return std::sqrt(sum);
  }
};

/// One label's iterate. Its size follows the working set, and not the shape of X.
struct LabelState {
  Index problem = 0;
  std::vector<WorkingRow> rows{};  ///< Increasing, with every positive row. Other duals are 0.
  CompactWeights weights{};
  double intercept = 0.0;
};

}  // namespace swiftmargin::many_labels

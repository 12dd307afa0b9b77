#include "matrix/matrix.hpp"

#include <cmath>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/errors.hpp"

namespace swiftmargin {
namespace {

template <class Action>
void for_each_entry(const Matrix& matrix, const Action& action) {
  const Matrix stored = matrix.is_column_major ? matrix.transpose() : matrix;
  stored.visit([&](const auto& rows) {
    for (Index index = 0; index < stored.n_rows; ++index) {
      const auto row = rows.row(index);
      for (Index offset = 0; offset < row.size; ++offset) {
        Entry entry{index, row.column(offset), row.values[offset]};
        if (matrix.is_column_major) std::swap(entry.row, entry.column);
        action(entry);
      }
    }
  });
}

bool has_valid_indices(const Entry& entry, const Matrix& matrix) {
  return entry.column >= 0 && entry.column < matrix.n_columns && entry.row >= 0 &&
         entry.row < matrix.n_rows;
}

std::string describe_invalid_entry(const Entry& entry, const Matrix& matrix) {
  std::ostringstream message;
  const std::string location =
      " at row " + std::to_string(entry.row) + ", column " + std::to_string(entry.column);
  if (!has_valid_indices(entry, matrix)) {
    message << "X.indices is out of range" << location << "; the shape is (" << matrix.n_rows
            << ", " << matrix.n_columns << ").";
  } else if (std::isnan(entry.value)) {
    message << "X contains NaN" << location << ". Impute or drop missing values first.";
  } else if (std::isinf(entry.value)) {
    message << "X contains infinity" << location << ". Clip or drop such values first.";
  } else {
    message << "X contains " << entry.value << location << "; the maximum magnitude is "
            << kMaxEntryMagnitude << ". Rescale that column first.";
  }
  return message.str();
}

}  // namespace

void throw_column_major_error() {
  throw std::logic_error("This operation reads rows, but the matrix is column-major.");
}

void check_offsets(std::span<const Index> offsets, Index stored_count) {
  if (offsets.empty() || offsets.front() != 0) {
    throw std::invalid_argument("X.indptr must start with 0.");
  }
  if (const auto decrease = std::ranges::adjacent_find(offsets, std::greater{});
      decrease != offsets.end()) {
    throw std::invalid_argument("X.indptr decreases at row " +
                                std::to_string(decrease - offsets.begin()) + ".");
  }
  if (offsets.back() > stored_count) {
    throw std::invalid_argument("X.indptr ends at " + std::to_string(offsets.back()) +
                                ", but X stores only " + std::to_string(stored_count) +
                                " entries.");
  }
}

void check_entries(const Matrix& matrix) {
  for_each_entry(matrix, [&](const Entry& entry) {
    if (has_valid_indices(entry, matrix) && std::abs(entry.value) <= kMaxEntryMagnitude) {
      return;
    }
    throw InvalidEntryError(describe_invalid_entry(entry, matrix), entry.row, entry.column,
                            entry.value);
  });
}

Entry find_largest_entry(const Matrix& matrix) {
  Entry largest;
  for_each_entry(matrix, [&](const Entry& entry) {
    if (std::abs(entry.value) > std::abs(largest.value)) largest = entry;
  });
  return largest;
}

}  // namespace swiftmargin

#include "streaming/frequent_columns.hpp"

#include <bit>
#include <stdexcept>
#include <string>

namespace swiftmargin::streaming {
namespace {

constexpr Index kMaxSampledRows = 256;

}  // namespace

std::vector<Index> insert_columns(std::span<const Index> frequent,
                                  std::vector<std::uint32_t>& columns) {
  const std::uint32_t column_count = columns.back();
  columns.pop_back();
  // A hash table with linear probing, of indices into `frequent`. Most lookups find an empty slot.
  const unsigned bit_count = static_cast<unsigned>(std::bit_width(frequent.size())) + 3U;
  std::vector<std::int32_t> slots(std::size_t{1} << bit_count, -1);
  const auto find_slot = [&](Index column) -> std::int32_t& {
    auto slot = (static_cast<std::uint64_t>(column) * 0x9E3779B97F4A7C15U) >> (64U - bit_count);
    while (slots[slot] >= 0 && frequent[slots[slot]] != column)
      slot = (slot + 1) & (slots.size() - 1);
    return slots[slot];
  };
  for (std::int32_t index = 0; index < std::ssize(frequent); ++index) {
    if (frequent[index] < 0 || frequent[index] >= column_count) {
      throw std::invalid_argument("The stored state of partial_fit contains column " +
                                  std::to_string(frequent[index]) + "; expected 0 <= column < " +
                                  std::to_string(column_count) + ".");
    }
    find_slot(frequent[index]) = index;
  }
  std::vector<Index> positions(frequent.size(), -1);
  for (Index position = 0; position < std::ssize(columns); ++position) {
    if (const Index index = find_slot(columns[position]); index >= 0) positions[index] = position;
  }
  for (Index index = 0; index < std::ssize(frequent); ++index) {
    if (positions[index] >= 0) continue;
    positions[index] = std::ssize(columns);
    columns.push_back(frequent[index]);
  }
  columns.push_back(column_count);
  return positions;
}

std::vector<Index> sample_rows(RowIndices rows) {
  std::vector<Index> sample(std::min(std::ssize(rows), kMaxSampledRows));
  for (Index index = 0; index < std::ssize(sample); ++index) {
    sample[index] = rows[index * std::ssize(rows) / std::ssize(sample)];
  }
  return sample;
}

std::vector<double> compute_count_changes(const Matrix& matrix, RowIndices rows) {
  const auto row_count = static_cast<double>(rows.size());
  const std::vector<Index> sample = sample_rows(rows);
  const double multiplicity = row_count / static_cast<double>(sample.size());
  std::vector<double> changes(matrix.n_columns, -kMinColumnFrequency * row_count);
  for (const Index index : sample) {
    matrix.visit([&](const auto& view) {
      const auto row = view.row(index);
      for (Index entry = 0; entry < row.size; ++entry) {
        changes[row.column(entry)] += row.values[entry] != 0 ? multiplicity : 0.0;
      }
    });
  }
  return changes;
}

}  // namespace swiftmargin::streaming

#include "diagnostics/duplicate_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <utility>

namespace swiftmargin::diagnostics {
namespace {

using Entries = std::vector<std::pair<Index, double>>;

/// A sum over the nonzeros, so it does not depend on their order.
template <class Row>
std::uint64_t hash_row(const Row& row) {
  constexpr std::uint64_t kMultiplier = 0x9e3779b97f4a7c15U;
  std::uint64_t sum = 0;
  for (Index entry = 0; entry < row.size; ++entry) {
    const double value = row.values[entry];
    std::uint64_t bits = std::bit_cast<std::uint64_t>(value) +
                         (static_cast<std::uint64_t>(row.column(entry)) * kMultiplier);
    bits = (bits ^ (bits >> 32U)) * kMultiplier;
    sum += value == 0.0 ? 0 : bits ^ (bits >> 29U);
  }
  return sum;
}

Entries get_sorted_entries(const Matrix& matrix, Index index) {
  Entries entries;
  matrix.visit([&](const auto& view) {
    const auto row = view.row(index);
    entries.reserve(row.size);
    for (Index entry = 0; entry < row.size; ++entry) {
      if (row.values[entry] != 0) entries.emplace_back(row.column(entry), row.values[entry]);
    }
  });
  std::ranges::sort(entries);
  return entries;
}

}  // namespace

std::vector<Index> find_duplicate_rows(const Dataset& data, const Executor& executor) {
  const Matrix& matrix = data.matrix();
  std::vector<std::pair<std::uint64_t, Index>> hashes(matrix.n_rows);
  executor.for_each_chunk(matrix.n_rows, matrix.estimate_row_work(), [&](Index begin, Index end) {
    matrix.visit([&](const auto& view) {
      for (Index row = begin; row < end; ++row) hashes[row] = {hash_row(view.row(row)), row};
    });
  });
  std::ranges::sort(hashes);

  // Hashes can collide, so rows with equal hashes are compared entry by entry.
  std::vector<Index> first_indices(data.all_rows().begin(), data.all_rows().end());
  std::map<Entries, Index> group;
  for (std::size_t index = 0; index < hashes.size(); ++index) {
    const auto [hash, row] = hashes[index];
    const bool next_has_same_hash = index + 1 < hashes.size() && hashes[index + 1].first == hash;
    if (next_has_same_hash || !group.empty()) {
      first_indices[row] = group.try_emplace(get_sorted_entries(matrix, row), row).first->second;
    }
    if (!next_has_same_hash) group.clear();
    if (index % 1024 == 0) executor.check_cancelled();
  }
  return first_indices;
}

}  // namespace swiftmargin::diagnostics

#include "matrix/renumbered_matrix.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace swiftmargin {
namespace {

/// Entry counts saturate here.
constexpr std::uint8_t kMaxCount = 128;

/// If n_columns / n_entries exceeds this, a hash table is faster than arrays indexed by column.
constexpr Index kMaxColumnsPerEntry = 2;
constexpr Index kPrefetchDistance = 16;

}  // namespace

RenumberedMatrix::RenumberedMatrix(const Matrix& original) : matrix_(original) {
  original.visit([&]<class Rows>(const Rows& rows) {
    if constexpr (Rows::Row::kDense) {
      columns_.resize(original.n_columns);
      std::iota(columns_.begin(), columns_.end(), 0U);
    } else {
      const std::span entries(rows.columns, original.n_entries);
      entry_columns_ = Buffer<std::int32_t>(original.n_entries + 1);
      if (original.n_columns <= kMaxColumnsPerEntry * original.n_entries) {
        renumber_by_frequency(entries);
      } else {
        renumber_by_first_occurrence(entries);
      }
      if (columns_.empty()) columns_.push_back(0);
      matrix_.n_columns = std::ssize(columns_);
      matrix_.storage = CsrRows<std::remove_cvref_t<decltype(*rows.values)>, std::int32_t>{
          rows.values, entry_columns_.data(), rows.begins, rows.ends, matrix_.n_columns};
    }
  });
  columns_.push_back(original.n_columns);
}

template <class Column>
void RenumberedMatrix::renumber_by_frequency(std::span<const Column> entries) {
  Buffer<std::uint8_t> count_buffer(matrix_.n_columns);
  const std::span counts = count_buffer.span();
  for (const Column column : entries) {
    counts[column] += static_cast<std::uint8_t>(counts[column] < kMaxCount);
  }

  // A counting sort by decreasing bit width of the count. Unused columns are the last bucket.
  constexpr int kLastBucket = std::bit_width(unsigned{kMaxCount});
  const auto get_bucket = [](unsigned count) { return kLastBucket - std::bit_width(count); };
  std::array<std::int32_t, kLastBucket + 1> offsets{};
  for (const std::uint8_t count : counts) ++offsets[get_bucket(count)];
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0);
  columns_.resize(offsets.back());
  Buffer<std::int32_t> new_indices(matrix_.n_columns);
  for (Index column = 0; column < matrix_.n_columns; ++column) {
    if (counts[column] == 0) continue;
    new_indices[column] = offsets[get_bucket(counts[column])]++;
    columns_[new_indices[column]] = column;
  }
  std::ranges::transform(entries, entry_columns_.data(),
                         [&](Column column) { return new_indices[column]; });
}

template <class Column>
void RenumberedMatrix::renumber_by_first_occurrence(std::span<const Column> entries) {
  // Linear probing. A slot holds a new index plus 1, or 0, and at most 2/3 of them are used.
  const Index entry_count = std::ssize(entries);
  const std::uint64_t slot_count = std::bit_ceil(entries.size() + (entries.size() / 2) + 2);
  const auto shift = static_cast<unsigned>(std::countl_zero(slot_count) + 1);
  const auto hash = [&](std::uint64_t column) { return (column * 0x9e3779b97f4a7c15ULL) >> shift; };
  Buffer<std::int32_t> slot_buffer(static_cast<Index>(slot_count));
  std::int32_t* const slots = slot_buffer.data();
  columns_.reserve(entries.size() + 2);
  for (Index entry = 0; entry < entry_count; ++entry) {
    __builtin_prefetch(slots + hash(entries[std::min(entry + kPrefetchDistance, entry_count - 1)]));
    const auto column = static_cast<std::uint32_t>(entries[entry]);
    std::uint64_t slot = hash(column);
    while (slots[slot] != 0 && columns_[slots[slot] - 1] != column) {
      slot = (slot + 1) & (slot_count - 1);
    }
    if (slots[slot] == 0) {
      columns_.push_back(column);
      slots[slot] = static_cast<std::int32_t>(columns_.size());
    }
    entry_columns_[entry] = slots[slot] - 1;
  }
}

}  // namespace swiftmargin

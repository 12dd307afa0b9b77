#pragma once

#include <algorithm>
#include <cstdint>

#include "matrix/matrix.hpp"
#include "matrix/row_kernels.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// Iterates over a list of rows with software prefetching, and polls for cancellation.
///
///     for (RowStream stream(rows, order, executor); stream.has_row(); stream.advance()) {
///       const double score = stream.dot(weights);
///       add_scaled(stream.row(), step(score, stream.index()), weights);
///     }
///
/// Large problems are bound by memory latency. Two cursors therefore prefetch matrix entries
/// `kEntryDistance` blocks ahead and vector elements `kVectorDistance` blocks ahead, across row
/// boundaries.
template <class Rows>
class RowStream {
 public:
  using Row = typename Rows::Row;

  RowStream(const Rows& rows, RowIndices order, const Executor& executor)
      : rows_(rows), order_(order), executor_(executor) {
    if (order.empty()) return;
    // Short rows that are nearly contiguous can be prefetched at a fixed offset, with no cursor.
    const Index sample_size = std::min<Index>(std::ssize(order), 16);
    is_sequential_ = std::is_sorted(order.begin(), order.begin() + sample_size) &&
                     order[sample_size - 1] - order[0] < 3 * sample_size && row().size < 32;
    entry_cursor_.row = vector_cursor_.row = row();
    for (Index block = 0; block < kEntryDistance && !is_sequential_; ++block)
      prefetch_entry_block();
    for (Index block = 0; block < kVectorDistance; ++block) advance_cursor(vector_cursor_);
  }

  [[nodiscard]] bool has_row() const { return position_ < std::ssize(order_); }

  /// `position` counts from the start of the list. `index` is the row index in the matrix, of the
  /// current row or of the one `ahead` positions later.
  [[nodiscard]] Index position() const { return position_; }
  [[nodiscard]] Index index(Index ahead = 0) const { return get_row_index(position_ + ahead); }
  [[nodiscard]] Row row() const { return rows_.row(order_[position_]); }
  [[nodiscard]] Row row(Index ahead) const { return rows_.row(index(ahead)); }

  void advance() {
    const Index size = row().size;
    if (!has_prefetched_ && !is_sequential_) {
      for (Index entry = 0; entry <= size; entry += kBlockEntries) prefetch_entry_block();
    }
    if (is_sequential_) prefetch_sequentially(row());
    has_prefetched_ = false;
    entries_until_poll_ -= size + 16;
    if (entries_until_poll_ < 0) {
      entries_until_poll_ = kEntriesPerPoll;
      executor_.check_cancelled();
    }
    ++position_;
  }

  /// Returns row() . vector, accumulated in type `Sum`. Prefetching assumes one call per row.
  template <class Sum, class Element>
  [[nodiscard, gnu::flatten]] auto dot_as(const Element* vector) const {
    const bool exceeds_cache = !Row::kDense && rows_.n_columns * sizeof(Element) > kL2CacheBytes;
    if (is_sequential_ && !exceeds_cache) return swiftmargin::dot<Sum>(row(), vector, [] {});
    has_prefetched_ = true;
    const auto prefetch_block = [&] {
      if (!is_sequential_) prefetch_entry_block();
      if (exceeds_cache) prefetch_vector_block(vector);
    };
    prefetch_block();
    return swiftmargin::dot<Sum>(row(), vector, prefetch_block);
  }

  template <class Element>
  [[nodiscard]] Element dot(const Element* vector) const {
    return dot_as<typename Element::Scalar>(vector);
  }
  [[nodiscard]] double dot(const double* vector) const { return dot(as_packs(vector))[0]; }

  /// How many rows ahead a caller should prefetch its own per-row data.
  static constexpr Index kPrefetchDistance = 12;

 private:
  // In blocks of kBlockEntries. Halving or doubling them is 5 to 10% slower on text data.
  static constexpr Index kEntryDistance = 96;
  static constexpr Index kVectorDistance = 28;

  /// A vector up to this size stays in the L2 cache, and is not prefetched.
  static constexpr std::size_t kL2CacheBytes = std::size_t{512} << 10U;
  static constexpr Index kEntriesPerPoll = 1'000'000;

  /// Takes one step per full block of a row, and one for the remainder, even if that is empty.
  struct PrefetchCursor {
    Row row{};
    Index entry = 0;
    Index position = 0;
  };

  [[nodiscard]] Index get_row_index(Index position) const {
    return order_[std::min(position, std::ssize(order_) - 1)];
  }

  /// Returns whether the cursor reached a new row.
  bool advance_cursor(PrefetchCursor& cursor) const {
    cursor.entry += kBlockEntries;
    if (cursor.entry <= cursor.row.size) [[likely]] {
      return false;
    }
    cursor.row = rows_.row(get_row_index(++cursor.position));
    cursor.entry = 0;
    return true;
  }

  static void prefetch_sequentially(const Row& current) {
    constexpr Index kOffset = kEntryDistance * kBlockEntries;
    for (Index entry = kOffset; entry < kOffset + 32; entry += kBlockEntries)
      prefetch_entry(current, entry);
  }

  /// Uses integer arithmetic, because a pointer beyond the array would be undefined behavior.
  /// A prefetch of such an address does not fault.
  template <class T>
  static void prefetch(const T* array, Index position, std::size_t byte = 0) {
    const auto address = reinterpret_cast<std::uintptr_t>(array) + (position * sizeof(T)) + byte;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  }

  static void prefetch_entry(const Row& row, Index entry) {
    prefetch(row.values, entry);
    if constexpr (!Row::kDense) prefetch(row.columns, entry);
  }

  void prefetch_entry_block() const {
    prefetch_entry(entry_cursor_.row, entry_cursor_.entry);
    if (!advance_cursor(entry_cursor_)) return;
    // A row may end in a cache line in which none of its blocks starts.
    prefetch_entry(entry_cursor_.row, entry_cursor_.row.size);
    if constexpr (!Row::kDense) {
      __builtin_prefetch(rows_.begins + get_row_index(entry_cursor_.position + kPrefetchDistance));
      __builtin_prefetch(rows_.ends + get_row_index(entry_cursor_.position + kPrefetchDistance));
    }
  }

  template <class Element>
  void prefetch_vector_block(const Element* vector) const {
    const Row& upcoming = vector_cursor_.row;
    const auto prefetch_element = [&](Index entry) {
      for (std::size_t byte = 0; byte < sizeof(Element); byte += 64)
        prefetch(vector, upcoming.column(entry), byte);
    };
    if (upcoming.size >= kBlockEntries) [[likely]] {
      const Index first = std::min(vector_cursor_.entry, upcoming.size - kBlockEntries);
      for (Index k = 0; k < kBlockEntries; ++k) prefetch_element(first + k);
    } else {
      for (Index entry = 0; entry < upcoming.size; ++entry) prefetch_element(entry);
    }
    advance_cursor(vector_cursor_);
  }

  Rows rows_;
  RowIndices order_;
  const Executor& executor_;
  Index position_ = 0;
  Index entries_until_poll_ = kEntriesPerPoll;
  bool is_sequential_ = false;

  // Prefetch state, which affects no result.
  mutable PrefetchCursor entry_cursor_;
  mutable PrefetchCursor vector_cursor_;
  mutable bool has_prefetched_ = false;
};

/// Calls `body(stream)` for each of `rows`. `flatten` inlines every callee not marked noinline;
/// by default, compilers stop inlining inside Eigen expressions, which is up to three times slower.
template <class Body>
void for_each_row(const Matrix& matrix, RowIndices rows, const Executor& executor,
                  const Body& body) {
  matrix.visit([&](const auto& view) __attribute__((flatten, noinline)) {
    for (RowStream stream(view, rows, executor); stream.has_row(); stream.advance()) body(stream);
  });
}

}  // namespace swiftmargin

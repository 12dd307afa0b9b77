#include "matrix/shuffle.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace swiftmargin {
namespace {

constexpr double kMaxInMemoryBytes = 0x1p30;
constexpr double kDiskBlockBytes = 0x1p20;
constexpr double kMaxCachedBytes = 0x1p22;
constexpr double kMemoryBlockBytes = 0x1p13;
constexpr double kMinBlockRows = 8.0;
constexpr Index kBlocksPerWindow = 128;

double compute_storage_bytes(const Matrix& matrix) {
  return matrix.visit([&]<class Rows>(const Rows& view) {
    std::size_t bytes_per_entry = sizeof(*view.values);
    if constexpr (!Rows::Row::kDense) bytes_per_entry += sizeof(*view.columns);
    return static_cast<double>(bytes_per_entry) * static_cast<double>(matrix.n_entries);
  });
}

/// Starts asynchronous read-ahead of [begin, end). It is cheap for pages that are resident.
void read_ahead(const void* begin, const void* end) {
  // Linux truncates each request to the device's read-ahead size, 128 KiB by default.
  constexpr std::uintptr_t kRequestBytes = 128U << 10U;
  const auto last = reinterpret_cast<std::uintptr_t>(end);
  for (auto address = reinterpret_cast<std::uintptr_t>(begin) / kRequestBytes * kRequestBytes;
       address < last; address += kRequestBytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    posix_madvise(reinterpret_cast<void*>(address), kRequestBytes, POSIX_MADV_WILLNEED);
  }
}

void read_rows_ahead(const Matrix& matrix, Index first_row, Index last_row) {
  matrix.visit([&]<class Rows>(const Rows& view) {
    const auto first = view.row(first_row);
    const auto last = view.row(last_row);
    read_ahead(first.values, last.values + last.size);
    if constexpr (!Rows::Row::kDense) read_ahead(first.columns, last.columns + last.size);
  });
}

/// Assigns blocks of `rows` at random to windows of equal size.
class Windows {
 public:
  Windows(RowIndices rows, Index block_size, Random& random)
      : rows_(rows),
        block_size_(block_size),
        block_order_((std::ssize(rows) + block_size - 1) / block_size) {
    std::iota(block_order_.begin(), block_order_.end(), Index{0});
    random.shuffle(block_order_);
  }

  [[nodiscard]] Index count() const {
    return std::max<Index>(std::ssize(block_order_) / kBlocksPerWindow, 1);
  }

  template <class Action>
  void for_each_block(Index window, const Action& action) const {
    for (Index block = window; window < count() && block < std::ssize(block_order_);
         block += count()) {
      const RowIndices remaining = rows_.subspan(block_order_[block] * block_size_);
      action(remaining.first(std::min(block_size_, std::ssize(remaining))));
    }
  }

 private:
  RowIndices rows_;
  Index block_size_;
  std::vector<Index> block_order_;
};

}  // namespace

void visit_shuffled(const Matrix& matrix, RowIndices rows, Random& random,
                    const std::function<void(RowIndices)>& visit) {
  if (rows.empty()) return;
  const double bytes = compute_storage_bytes(matrix);
  const bool may_be_on_disk = bytes > kMaxInMemoryBytes;
  const double block_rows = (may_be_on_disk ? kDiskBlockBytes : kMemoryBlockBytes) *
                            static_cast<double>(rows.size()) / std::max(bytes, 1.0);
  const bool use_blocks =
      may_be_on_disk || (bytes > kMaxCachedBytes && block_rows >= kMinBlockRows);
  const Windows windows(
      rows, use_blocks ? static_cast<Index>(std::ceil(block_rows)) : std::ssize(rows), random);
  const auto read_window_ahead = [&](Index window) {
    if (!may_be_on_disk) return;
    windows.for_each_block(
        window, [&](RowIndices block) { read_rows_ahead(matrix, block.front(), block.back()); });
  };
  read_window_ahead(0);
  std::vector<Index> order;
  for (Index window = 0; window < windows.count(); ++window) {
    read_window_ahead(window + 1);
    order.clear();
    windows.for_each_block(
        window, [&](RowIndices block) { order.insert(order.end(), block.begin(), block.end()); });
    random.shuffle(order);
    visit(order);
  }
}

}  // namespace swiftmargin

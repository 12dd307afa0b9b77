#include "matrix/dataset.hpp"

#include <map>
#include <mutex>
#include <numeric>

#include "matrix/column_major.hpp"
#include "matrix/column_split.hpp"
#include "matrix/row_kernels.hpp"

namespace swiftmargin {
namespace {

template <class Row>
bool is_strictly_increasing(const Row& row) {
  unsigned has_decrease = 0;
  for (Index entry = 1; entry < row.size; ++entry) {
    has_decrease |= static_cast<unsigned>(row.columns[entry] <= row.columns[entry - 1]);
  }
  return has_decrease == 0;
}

/// Detects a repeated column index in an unsorted row, in O(entries), with a hash table that fits
/// the L1 cache. Each row marks slots with a new generation number, which avoids clearing them.
class DuplicateDetector {
 public:
  template <class Row>
  bool has_duplicate(const Row& row) {
    if (slots_.empty()) slots_.resize(kSlotCount);
    if (++generation_ == 0) {
      std::ranges::fill(slots_, 0);
      generation_ = 1;
    }
    // Only a column whose slot is already marked can be a duplicate, and needs an exact comparison.
    candidates_.resize(std::max<std::size_t>(candidates_.size(), row.size));
    Index* const candidates = candidates_.data();
    std::uint8_t* const slots = slots_.data();
    const std::uint8_t generation = generation_;
    Index candidate_count = 0;
    for (Index entry = 0; entry < row.size; ++entry) {
      const Index column = row.column(entry);
      const auto slot = (static_cast<std::uint32_t>(column) * 0x9e3779b1U) >> (32U - kSlotBits);
      if (slots[slot] == generation) [[unlikely]] {
        candidates[candidate_count++] = column;
      }
      slots[slot] = generation;
    }
    if (candidate_count > 64) return find_duplicate_by_sorting(row);
    return std::any_of(candidates, candidates + candidate_count, [&](Index candidate) {
      const auto column = static_cast<std::remove_cvref_t<decltype(*row.columns)>>(candidate);
      int count = 0;
      for (Index entry = 0; entry < row.size; ++entry) count += row.columns[entry] == column;
      return count > 1;
    });
  }

 private:
  static constexpr unsigned kSlotBits = 15;
  static constexpr std::size_t kSlotCount = std::size_t{1} << kSlotBits;

  template <class Row>
  bool find_duplicate_by_sorting(const Row& row) {
    const std::span columns(candidates_.data(), row.size);
    std::copy_n(row.columns, row.size, columns.begin());
    std::ranges::sort(columns);
    return std::ranges::adjacent_find(columns) != columns.end();
  }

  std::vector<std::uint8_t> slots_;
  std::vector<Index> candidates_;
  std::uint8_t generation_ = 0;
};

/// The result of validating a range of rows.
struct ValidationFlags {
  bool may_be_invalid = false;  ///< Whether check_entries must run.
  bool is_unsorted = false;
  bool has_duplicate = false;

  template <class Row>
  void check_columns(const Row& row, Index n_columns, DuplicateDetector& detector) {
    if (is_strictly_increasing(row)) {
      may_be_invalid =
          may_be_invalid ||
          (row.size > 0 && (row.column(0) < 0 || row.column(row.size - 1) >= n_columns));
      return;
    }
    is_unsorted = true;
    may_be_invalid = may_be_invalid || !has_valid_columns(row, n_columns);
    has_duplicate = has_duplicate || detector.has_duplicate(row);
  }

  ValidationFlags& operator+=(const ValidationFlags& other) {
    may_be_invalid = may_be_invalid || other.may_be_invalid;
    is_unsorted = is_unsorted || other.is_unsorted;
    has_duplicate = has_duplicate || other.has_duplicate;
    return *this;
  }
};

/// Also fills `squared_norms`, unless it is empty.
ValidationFlags validate_rows(const Matrix& matrix, std::span<double> squared_norms,
                              const Executor& executor) {
  return matrix.visit([&]<class Rows>(const Rows& rows) {
    return executor.sum_chunks(
        matrix.n_rows, matrix.estimate_row_work(), [&](Index begin, Index end) {
          ValidationFlags chunk_flags;
          DuplicateDetector detector;
          for (Index index = begin; index < end; ++index) {
            const auto row = rows.row(index);
            const double squared_norm = compute_squared_norm(row);
            if (!squared_norms.empty()) squared_norms[index] = squared_norm;
            chunk_flags.may_be_invalid = chunk_flags.may_be_invalid ||
                                         !(squared_norm <= kMaxEntryMagnitude * kMaxEntryMagnitude);
            if constexpr (!Rows::Row::kDense)
              chunk_flags.check_columns(row, matrix.n_columns, detector);
          }
          return chunk_flags;
        });
  });
}

}  // namespace

struct Dataset::SplitCache {
  std::mutex mutex;
  std::map<int, ColumnSplit> splits;
};

Dataset::Dataset(const Matrix& matrix, const Executor& executor)
    : matrix_(matrix),
      squared_norms_(matrix.n_rows),
      all_rows_(matrix.n_rows),
      split_cache_(std::make_shared<SplitCache>()) {
  std::iota(all_rows_.begin(), all_rows_.end(), Index{0});
  const ValidationFlags flags = matrix.is_column_major
                                    ? validate_rows(matrix.transpose(), {}, executor)
                                    : validate_rows(matrix, squared_norms_, executor);
  if (flags.may_be_invalid) check_entries(matrix);
  if (matrix.is_column_major) column_major::add_row_squares(matrix, {}, squared_norms_, executor);
  has_sorted_indices_ = !flags.is_unsorted;
  has_duplicates_ = flags.has_duplicate;
}

const ColumnSplit& Dataset::get_column_split(int shard_count, const Executor& executor) const {
  const std::scoped_lock lock(split_cache_->mutex);
  return split_cache_->splits.try_emplace(shard_count, *this, shard_count, executor).first->second;
}

}  // namespace swiftmargin

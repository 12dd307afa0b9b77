#include "matrix/column_split.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"

namespace swiftmargin {
namespace {

/// A larger matrix may be memory-mapped, or too large to copy.
constexpr double kMaxCopyBytes = 0x1p30;

/// The first column of shards 1 to n - 1, from a sample of the entries.
template <class Rows>
std::vector<Index> choose_first_columns(const Rows& view, const Matrix& matrix, int shard_count) {
  Random random(0);
  std::vector<Index> sample(4001);
  for (Index& column : sample) column = view.columns[random.draw_index(matrix.n_entries)];
  std::vector<Index> first_columns;
  for (int shard = 1; shard < shard_count; ++shard) {
    const auto quantile = sample.begin() + (4000 * shard / shard_count);
    std::ranges::nth_element(sample, quantile);
    first_columns.push_back(*quantile);
  }
  return first_columns;
}

/// Sets `boundaries[row]` to the lower bound of `column` in each row. Requires sorted indices.
/// `fraction` is the expected fraction of a row's entries before that offset.
template <class Rows>
void find_boundaries(const Rows& view, const Matrix& matrix, Index column, double fraction,
                     std::vector<Index>& boundaries, const Executor& executor) {
  const auto estimate_boundary = [&](Index row) {
    return view.begins[row] +
           static_cast<Index>(fraction * static_cast<double>(view.ends[row] - view.begins[row]));
  };
  executor.for_each_chunk(matrix.n_rows, 40.0, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      // A linear search from the estimate touches fewer cache lines than a binary search.
      const auto* upcoming = view.columns + estimate_boundary(std::min(row + 16, end - 1));
      __builtin_prefetch(upcoming - std::min<Index>(8, upcoming - view.columns));
      __builtin_prefetch(upcoming + std::min<Index>(8, view.columns + matrix.n_entries - upcoming));
      Index boundary = estimate_boundary(row);
      while (boundary < view.ends[row] && view.columns[boundary] < column) ++boundary;
      while (boundary > view.begins[row] && view.columns[boundary - 1] >= column) --boundary;
      boundaries[row] = boundary;
    }
  });
}

/// Copies rows with their entries grouped by shard, by recursive bisection of the shards.
template <class Value, class Column>
class RowPartitioner {
 public:
  RowPartitioner(Value* values, Column* columns, std::span<const Index> first_columns,
                 std::span<std::vector<Index>> boundaries)
      : values_(values),
        columns_(columns),
        first_columns_(first_columns),
        boundaries_(boundaries) {}

  /// Writes `row`, which has index `index`, at `offset`.
  void copy_row(const SparseRow<Value, Column>& row, Index index, Index offset) {
    bisect(row, index, offset, 0, std::ssize(first_columns_));
  }

 private:
  /// Sets the boundaries [first, last), which all lie within `source`.
  void bisect(const SparseRow<Value, Column>& source, Index index, Index offset, Index first,
              Index last) {
    const Index middle = (first + last) / 2;
    const Index boundary = partition(source, offset, static_cast<Column>(first_columns_[middle]));
    const Index end = offset + source.size;
    boundaries_[middle][index] = boundary;
    if (first < middle) bisect(copy_to_scratch(offset, boundary), index, offset, first, middle);
    if (middle + 1 < last)
      bisect(copy_to_scratch(boundary, end), index, boundary, middle + 1, last);
  }

  /// Writes the entries below `pivot` forward from `offset`, and the others backward from the end.
  /// Returns the offset at which they meet.
  Index partition(const SparseRow<Value, Column> source, Index offset, Column pivot) const {
    Value* const values = values_;
    Column* const columns = columns_;
    Index lower = offset;
    // Branch-free: each entry goes to both ends, and a later one overwrites the wrong copy.
#pragma GCC unroll 4
    for (Index entry = 0; entry < source.size; ++entry) {
      const Column column = source.columns[entry];
      const Index upper = lower + (source.size - 1 - entry);
      values[lower] = values[upper] = source.values[entry];
      columns[lower] = columns[upper] = column;
      lower += static_cast<Index>(column < pivot);
    }
    return lower;
  }

  SparseRow<Value, Column> copy_to_scratch(Index begin, Index end) {
    scratch_values_.assign(values_ + begin, values_ + end);
    scratch_columns_.assign(columns_ + begin, columns_ + end);
    return {scratch_values_.data(), scratch_columns_.data(), end - begin};
  }

  Value* values_;
  Column* columns_;
  std::span<const Index> first_columns_;
  std::span<std::vector<Index>> boundaries_;
  std::vector<Value> scratch_values_;
  std::vector<Column> scratch_columns_;
};

/// Estimates dot products of possibly unsorted rows, by signed feature hashing (Weinberger et al.,
/// 2009). The error of a cosine has a standard deviation of about 0.01.
class DotProductSketch {
 public:
  template <class Row>
  double estimate_product(const Row& first, const Row& second) {
    if constexpr (Row::kDense) {
      return std::transform_reduce(first.values, first.values + first.size, second.values, 0.0,
                                   std::plus(), std::multiplies<double>());
    }
    for (Index entry = 0; entry < first.size; ++entry) {
      buckets_[get_bucket(first, entry)] += get_signed_value(first, entry);
    }
    double product = 0.0;
    for (Index entry = 0; entry < second.size; ++entry) {
      product += buckets_[get_bucket(second, entry)] * get_signed_value(second, entry);
    }
    for (Index entry = 0; entry < first.size; ++entry) buckets_[get_bucket(first, entry)] = 0.0;
    return product;
  }

 private:
  static constexpr unsigned kBucketBits = 13;

  static std::uint64_t hash_column(Index column) {
    const std::uint64_t bits = static_cast<std::uint64_t>(column) * 0x9e3779b97f4a7c15U;
    return (bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15U;
  }
  static std::size_t get_bucket(const auto& row, Index entry) {
    return hash_column(row.column(entry)) >> (64U - kBucketBits);
  }
  static double get_signed_value(const auto& row, Index entry) {
    const auto sign_bit = static_cast<int>((hash_column(row.column(entry)) >> 32U) & 1U);
    return row.values[entry] * (1.0 - (2 * sign_bit));
  }

  std::vector<double> buckets_ = std::vector<double>(std::size_t{1} << kBucketBits);
};

}  // namespace

bool ColumnSplit::is_supported(const Dataset& data) {
  return data.matrix().visit([&]<class Rows>(const Rows& view) {
    if constexpr (Rows::Row::kDense) {
      return false;
    } else {
      const auto entry_bytes = static_cast<double>(sizeof(*view.values) + sizeof(*view.columns));
      return data.has_sorted_indices() ||
             static_cast<double>(data.matrix().n_entries) * entry_bytes <= kMaxCopyBytes;
    }
  });
}

ColumnSplit::ColumnSplit(const Dataset& data, int shard_count, const Executor& executor)
    : boundaries_(shard_count - 1, std::vector<Index>(data.n_rows())) {
  const Matrix& matrix = data.matrix();
  const auto split_rows = [&]<class Value, class Column>(const CsrRows<Value, Column>& view) {
    const std::vector<Index> first_columns = choose_first_columns(view, matrix, shard_count);
    if (data.has_sorted_indices()) {
      for (int shard = 1; shard < shard_count; ++shard) {
        find_boundaries(view, matrix, first_columns[shard - 1],
                        static_cast<double>(shard) / shard_count, boundaries_[shard - 1], executor);
      }
      return;
    }
    values_ = Buffer<std::byte>(matrix.n_entries * Index{sizeof(Value)});
    columns_ = Buffer<std::byte>(matrix.n_entries * Index{sizeof(Column)});
    executor.for_each_chunk(
        matrix.n_rows, 2.0 * matrix.estimate_row_work(), [&](Index begin, Index end) {
          RowPartitioner<Value, Column> partitioner(reinterpret_cast<Value*>(values_.data()),
                                                    reinterpret_cast<Column*>(columns_.data()),
                                                    first_columns, boundaries_);
          for (Index row = begin; row < end; ++row) {
            partitioner.copy_row(view.row(row), row, view.begins[row]);
          }
        });
  };
  matrix.visit([&]<class Rows>(const Rows& view) {
    if constexpr (!Rows::Row::kDense) split_rows(view);
  });
}

double estimate_row_cosine(const Dataset& data, RowIndices rows) {
  constexpr int kPairCount = 100;
  Random random(0);
  DotProductSketch sketch;
  double sum = 0.0;
  for (int pair = 0; pair < kPairCount; ++pair) {
    const Index position = random.draw_index(std::ssize(rows));
    const Index first = rows[position];
    const Index second =
        rows[(position + 1 + random.draw_index(std::ssize(rows) - 1)) % std::ssize(rows)];
    const double product = data.matrix().visit([&](const auto& view) {
      return sketch.estimate_product(view.row(first), view.row(second));
    });
    if (product == 0.0) continue;
    sum += (product / data.squared_norms()[first]) * (product / data.squared_norms()[second]);
  }
  return std::sqrt(sum / kPairCount);
}

}  // namespace swiftmargin

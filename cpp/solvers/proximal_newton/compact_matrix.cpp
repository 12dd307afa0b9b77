#include "solvers/proximal_newton/compact_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace swiftmargin::proximal_newton {
namespace {

/// Finds the entries of sparse rows that are in a list of columns.
class ColumnFilter {
 public:
  ColumnFilter(Index column_count, std::span<const Index> columns)
      : bits_((column_count / 64) + 1), slots_(column_count) {
    for (Index slot = 0; slot < std::ssize(columns); ++slot) {
      const auto column = static_cast<std::uint64_t>(columns[slot]);
      bits_.data()[column / 64] |= std::uint64_t{1} << (column % 64);
      slots_[columns[slot]] = static_cast<std::int32_t>(slot);
    }
  }

  /// Calls `action(slot, position, value)` for each such entry of rows[begin] to rows[end - 1].
  template <class Action>
  void for_each_entry(const Matrix& matrix, RowIndices rows, Index begin, Index end,
                      const Executor& executor, const Action& action) const {
    const std::uint64_t* const bits = bits_.data();
    const std::int32_t* const slots = slots_.data();
    matrix.visit([&]<class Rows>(const Rows& view) {
      if constexpr (!Rows::Row::kDense) {
        std::vector<Index> matches;
        for (Index position = begin; position < end; ++position) {
          if (position % 1024 == 0) executor.check_cancelled();
          const auto row = view.row(rows[position]);
          if (row.size > std::ssize(matches)) matches.resize(row.size);
          // The bitmap fits the cache where `slots` does not, and the loop has no branch.
          Index match_count = 0;
          for (Index entry = 0; entry < row.size; ++entry) {
            const auto column = static_cast<std::uint64_t>(row.columns[entry]);
            matches[match_count] = entry;
            match_count += static_cast<Index>((bits[column / 64] >> (column % 64)) & 1U);
          }
          for (const Index entry : std::span(matches).first(match_count)) {
            action(slots[row.columns[entry]], position, row.values[entry]);
          }
        }
      }
    });
  }

 private:
  Buffer<std::uint64_t> bits_;
  Buffer<std::int32_t> slots_;  ///< Each listed column's index in the list.
};

/// Spare capacity costs no physical memory, because a Buffer's pages are mapped when written.
template <class T>
void reserve(Buffer<T>& buffer, Index used_size, Index size) {
  if (size <= buffer.size()) return;
  Buffer<T> larger(2 * size);
  std::copy_n(buffer.data(), used_size, larger.data());
  buffer = std::move(larger);
}

}  // namespace

CompactMatrix::CompactMatrix(bool is_dense, Index column_count)
    : is_dense_(is_dense), column_count_(column_count) {
  if (column_count > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("l1_ratio > 0 supports at most 2147483647 rows.");
  }
}

Matrix CompactMatrix::get_view() const {
  Matrix view{DenseRows<double>{values_.data(), column_count_}, row_count(), column_count_,
              get_used_size()};
  if (is_dense_) return view;
  view.storage = CsrRows<double, std::int32_t>{values_.data(), columns_.data(), begins_.data(),
                                               ends_.data(), column_count_};
  view.n_entries = 0;
  for (Index row = 0; row < row_count(); ++row) view.n_entries += ends_[row] - begins_[row];
  return view;
}

Index CompactMatrix::count_entries(RowIndices rows) const {
  Index count = 0;
  for (const Index row : rows) count += ends_[row] - begins_[row];
  return count;
}

void CompactMatrix::keep_rows(RowIndices rows) {
  Index used_size = 0;
  for (Index index = 0; index < std::ssize(rows); ++index) {
    const Index begin = begins_[rows[index]];
    const Index size = ends_[rows[index]] - begin;
    if (begin > used_size) {
      std::copy(values_.data() + begin, values_.data() + begin + size, values_.data() + used_size);
      if (!is_dense_) {
        std::copy(columns_.data() + begin, columns_.data() + begin + size,
                  columns_.data() + used_size);
      }
    }
    begins_[index] = used_size;
    ends_[index] = used_size += size;
  }
  begins_.resize(rows.size());
  ends_.resize(rows.size());
}

void CompactMatrix::append_rows(std::span<const Index> sizes) {
  const Index used_size = get_used_size();
  for (const Index size : sizes) {
    begins_.push_back(get_used_size());
    ends_.push_back(begins_.back() + size);
  }
  reserve(values_, used_size, get_used_size());
  if (!is_dense_) reserve(columns_, used_size, get_used_size());
}

void CompactMatrix::append_ones() {
  append_rows({&column_count_, 1});
  std::fill_n(values_.data() + begins_.back(), column_count_, 1.0);
  if (!is_dense_) std::iota(columns_.data() + begins_.back(), columns_.data() + ends_.back(), 0);
}

double CompactMatrix::center_row(Index row) {
  if (ends_[row] - begins_[row] < column_count_) return 0.0;
  const auto values = values_.span().subspan(begins_[row], column_count_);
  double low = values[0];
  double high = low;
  for (const double value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    if (high - low > std::min(std::abs(low), std::abs(high))) return 0.0;
  }
  const double center = 0.5 * (low + high);
  for (double& value : values) value -= center;
  return center;
}

void CompactMatrix::append_transposed(const Matrix& source, RowIndices source_rows,
                                      std::span<const Index> source_columns,
                                      const Executor& executor) {
  if (source_columns.empty()) return;
  if (source.is_column_major) {
    copy_columns(source, source_rows, source_columns, executor);
  } else if (is_dense_) {
    transpose_dense(source, source_rows, source_columns, executor);
  } else {
    transpose_sparse(source, source_rows, source_columns, executor);
  }
}

void CompactMatrix::copy_columns(const Matrix& source, RowIndices source_rows,
                                 std::span<const Index> source_columns, const Executor& executor) {
  std::vector<std::int32_t> positions(source.n_rows, -1);
  for (Index position = 0; position < column_count_; ++position) {
    positions[source_rows[position]] = static_cast<std::int32_t>(position);
  }
  const Matrix transpose = source.transpose();
  const auto visit_entries = [&](const auto& action) {
    executor.for_each_chunk(std::ssize(source_columns), 100.0 + transpose.estimate_row_work(),
                            [&](Index begin, Index end) {
                              transpose.visit([&](const auto& view) {
                                for (Index slot = begin; slot < end; ++slot) {
                                  const auto column = view.row(source_columns[slot]);
                                  Index count = 0;
                                  for (Index entry = 0; entry < column.size; ++entry) {
                                    const std::int32_t position = positions[column.column(entry)];
                                    if (position >= 0)
                                      action(slot, count++, position, column.values[entry]);
                                  }
                                }
                              });
                            });
  };
  std::vector<Index> sizes(source_columns.size(), is_dense_ ? column_count_ : 0);
  if (!is_dense_) {
    visit_entries([&](Index slot, Index count, std::int32_t, double) { sizes[slot] = count + 1; });
  }
  const Index first_row = row_count();
  append_rows(sizes);
  visit_entries([&](Index slot, Index count, std::int32_t position, double value) {
    const Index offset = begins_[first_row + slot] + count;
    values_[offset] = value;
    if (!is_dense_) columns_[offset] = position;
  });
  for (Index row = first_row; row < row_count() && !is_dense_; ++row) sort_row(row);
}

void CompactMatrix::sort_row(Index row) {
  const Index begin = begins_[row];
  if (std::is_sorted(columns_.data() + begin, columns_.data() + ends_[row])) return;
  std::vector<std::pair<std::int32_t, double>> entries;
  for (Index entry = begin; entry < ends_[row]; ++entry) {
    entries.emplace_back(columns_[entry], values_[entry]);
  }
  std::ranges::sort(entries);
  for (Index entry = begin; entry < ends_[row]; ++entry) {
    std::tie(columns_[entry], values_[entry]) = entries[entry - begin];
  }
}

void CompactMatrix::transpose_dense(const Matrix& source, RowIndices source_rows,
                                    std::span<const Index> source_columns,
                                    const Executor& executor) {
  constexpr Index kTileSize = 16;
  const Index offset = get_used_size();
  append_rows(std::vector(source_columns.size(), column_count_));
  const auto copy_chunk = [&](Index begin, Index end) {
    source.visit([&]<class Rows>(const Rows& view) {
      if constexpr (Rows::Row::kDense) {
        for (Index tile = begin; tile < end; tile += kTileSize) {
          const Index tile_end = std::min(tile + kTileSize, end);
          double* destination = values_.data() + offset;
          for (const Index column : source_columns) {
            for (Index position = tile; position < tile_end; ++position) {
              destination[position] = view.row(source_rows[position]).values[column];
            }
            destination += column_count_;
          }
        }
      }
    });
  };
  executor.for_each_chunk(column_count_, 2.0 * static_cast<double>(source_columns.size()),
                          copy_chunk);
}

void CompactMatrix::transpose_sparse(const Matrix& source, RowIndices source_rows,
                                     std::span<const Index> source_columns,
                                     const Executor& executor) {
  // A counting sort, in which each range of the source's rows has its own cursors.
  const ColumnFilter filter(source.n_columns, source_columns);
  const Index slot_count = std::ssize(source_columns);
  const double work = static_cast<double>(column_count_) * source.estimate_row_work();
  const auto range_count = static_cast<Index>(std::clamp<double>(
      work / (5e4 + (3.0 * static_cast<double>(slot_count))), 1, executor.n_threads()));
  std::vector cursors(range_count, AlignedVector<Index>(slot_count));
  const auto visit_entries = [&](const auto& action) {
    executor.run(range_count, [&](Index range) {
      Index* const range_cursors = cursors[range].data();
      filter.for_each_entry(source, source_rows, column_count_ * range / range_count,
                            column_count_ * (range + 1) / range_count, executor,
                            [&](Index slot, Index position, double value) {
                              action(range_cursors[slot]++, position, value);
                            });
    });
  };
  visit_entries([](Index, Index, double) {});

  std::vector<Index> sizes(slot_count);
  Index offset = get_used_size();
  for (Index slot = 0; slot < slot_count; ++slot) {
    for (auto& range_cursors : cursors) {
      const Index count = std::exchange(range_cursors[slot], offset);
      sizes[slot] += count;
      offset += count;
    }
  }
  append_rows(sizes);
  visit_entries([values = values_.data(), columns = columns_.data()](Index cursor, Index position,
                                                                     double value) {
    values[cursor] = value;
    columns[cursor] = static_cast<std::int32_t>(position);
  });
}

void CompactMatrix::assign_scaled(const CompactMatrix& source, RowIndices rows,
                                  const double* scales, const std::function<void(Index)>& on_row,
                                  const Executor& executor) {
  std::vector<Index> sizes(rows.size());
  std::ranges::transform(rows, sizes.begin(),
                         [&](Index row) { return source.ends_[row] - source.begins_[row]; });
  keep_rows({});
  append_rows(sizes);
  const auto copy_row = [&](Index index) {
    double* const values = values_.data() + begins_[index];
    source.visit_row(rows[index], [&]<class Row>(const Row row) {
      if constexpr (Row::kDense) {
        std::transform(row.values, row.values + row.size, scales, values, std::multiplies());
      } else {
        std::int32_t* const columns = columns_.data() + begins_[index];
        Index size = 0;
        for (Index entry = 0; entry < row.size; ++entry) {
          const double scale = scales[row.columns[entry]];
          values[size] = scale * row.values[entry];
          columns[size] = row.columns[entry];
          size += static_cast<Index>(scale != 0.0);
        }
        ends_[index] = begins_[index] + size;
      }
    });
  };
  executor.for_each_chunk(row_count(), 2.0 * get_view().estimate_row_work(),
                          [&](Index begin, Index end) {
                            for (Index index = begin; index < end; ++index) {
                              copy_row(index);
                              on_row(index);
                            }
                          });
}

}  // namespace swiftmargin::proximal_newton

#include "matrix/merged_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/random.hpp"
#include "matrix/compensated.hpp"

namespace swiftmargin {
namespace {

constexpr Index kMinMergedModelSize = 500'000;
constexpr double kMaxKeptFraction = 0.7;

/// Calls `action(index, row)` for those rows of a sparse matrix.
template <class Action>
void visit_sparse_rows(const Matrix& matrix, RowIndices rows, const Executor& executor,
                       const Action& action) {
  matrix.visit([&]<class Rows>(const Rows& view) {
    if constexpr (!Rows::Row::kDense) {
      for (const Index index : rows) {
        if (index % 256 == 0) executor.check_cancelled();
        action(index, view.row(index));
      }
    }
  });
}

}  // namespace

std::unique_ptr<MergedMatrix> MergedMatrix::try_create(const Dataset& data, RowIndices rows,
                                                       Index problem_count, Index max_entry_count,
                                                       const Executor& executor) {
  const Matrix& matrix = data.matrix();
  if (matrix.is_dense() || matrix.is_column_major || matrix.n_entries > max_entry_count ||
      problem_count * matrix.n_columns < kMinMergedModelSize ||
      std::ranges::max(data.squared_norms()) > 0.5 * kMaxEntryMagnitude * kMaxEntryMagnitude) {
    return nullptr;
  }
  Buffer<std::uint8_t> counts(matrix.n_columns);
  visit_sparse_rows(matrix, rows, executor,
                    [values = counts.data()](Index /*index*/, const auto row) {
                      for (Index entry = 0; entry < row.size; ++entry)
                        values[row.column(entry)] = values[row.column(entry)] == 0 ? 1 : 2;
                    });
  const auto kept_count =
      static_cast<double>(std::ranges::count(counts.span(), 2) + std::ssize(rows));
  if (kept_count > kMaxKeptFraction * static_cast<double>(matrix.n_columns)) return nullptr;
  return std::make_unique<MergedMatrix>(matrix, rows, counts.span(), executor);
}

MergedMatrix::MergedMatrix(const Matrix& original, RowIndices rows,
                           std::span<const std::uint8_t> counts, const Executor& executor)
    : sources_(std::ssize(counts)),
      factors_(std::ssize(counts)),
      values_(original.n_entries + 1),
      columns_(values_.size()),
      offsets_(original.n_rows + 1) {
  // Columns in several rows keep their order and merged ones follow, so sorted rows stay sorted.
  std::int32_t column_count = 0;
  for (Index column = 0; column < sources_.size(); ++column) {
    const bool is_shared = counts[column] == 2;
    sources_[column] = is_shared ? column_count : -1;
    factors_[column] = is_shared ? 1.0 : 0.0;
    column_count += is_shared ? 1 : 0;
  }
  Index end = 0;
  std::vector<Index> singleton_entries;
  visit_sparse_rows(original, rows, executor, [&](Index index, const auto row) {
    if (std::ssize(singleton_entries) < row.size) singleton_entries.resize(row.size);
    Index singleton_count = 0;
    for (Index entry = 0; entry < row.size; ++entry) {
      const std::int32_t source = sources_[row.column(entry)];
      values_[end] = row.values[entry];
      columns_[end] = source;
      singleton_entries[singleton_count] = entry;
      end += source >= 0 ? 1 : 0;
      singleton_count += source >= 0 ? 0 : 1;
    }
    const auto entries = std::span(singleton_entries).first(singleton_count);
    double head = 0.0;
    double tail = 0.0;
    for (const Index entry : entries)
      add_compensated_product(head, tail, row.values[entry], row.values[entry], 0.0);
    // Clamp the squared norm, so that underflow cannot make a factor exceed 1.
    const double norm = std::sqrt(std::max(head, 1e-290));
    for (const Index entry : entries) {
      sources_[row.column(entry)] = column_count;
      factors_[row.column(entry)] = row.values[entry] / norm;
    }
    if (singleton_count > 0) {
      values_[end] = norm;
      columns_[end++] = column_count++;
    }
    offsets_[index + 1] = end;
  });
  for (Index row = 1; row < std::ssize(offsets_); ++row)
    offsets_[row] = std::max(offsets_[row], offsets_[row - 1]);
  for (std::int32_t& source : sources_.span()) source = std::max(source, 0);  // Its factor is 0.
  set_matrix(column_count);
}

std::vector<std::int32_t> MergedMatrix::find_first_duplicates(const Executor& executor) const {
  // Columns are compared by a 128-bit hash: a sum of pseudorandom numbers seeded by each entry.
  using Hash = std::pair<std::uint64_t, std::uint64_t>;
  std::vector<std::pair<Hash, std::int32_t>> keys(matrix_.n_columns);
  for (Index row = 0; row < matrix_.n_rows; ++row) {
    if (row % 256 == 0) executor.check_cancelled();
    Random row_random(Random(row).draw_bits());
    const Hash seeds{row_random.draw_bits(), row_random.draw_bits()};
    for (Index entry = offsets_[row]; entry < offsets_[row + 1]; ++entry) {
      const std::uint64_t bits = Random(std::bit_cast<std::uint64_t>(values_[entry])).draw_bits();
      Hash& hash = keys[columns_[entry]].first;
      hash.first += Random(seeds.first ^ bits).draw_bits();
      hash.second += Random(seeds.second ^ bits).draw_bits();
    }
  }
  for (std::int32_t column = 0; column < std::ssize(keys); ++column) keys[column].second = column;
  std::ranges::sort(keys);
  std::vector<std::int32_t> first_columns(keys.size());
  for (std::size_t index = 0, first = 0; index < keys.size(); ++index) {
    if (keys[index].first != keys[first].first) first = index;
    first_columns[keys[index].second] = keys[first].second;
  }
  return first_columns;
}

void MergedMatrix::merge_duplicate_columns(const Executor& executor) {
  const std::vector<std::int32_t> first_columns = find_first_duplicates(executor);
  std::vector<double> scales(first_columns.size());  // sqrt(k), or 0 for a column that is removed.
  for (const std::int32_t first : first_columns) ++scales[first];
  std::vector<std::int32_t> new_indices(first_columns.size());
  std::int32_t column_count = 0;
  for (Index column = 0; column < std::ssize(scales); ++column) {
    scales[column] = std::sqrt(scales[column]);
    if (scales[column] > 0.0) new_indices[column] = column_count++;
  }
  for (Index column = 0; column < sources_.size(); ++column) {
    const std::int32_t first = first_columns[sources_[column]];
    sources_[column] = new_indices[first];
    factors_[column] /= scales[first];
  }
  for (Index row = 0, entry = 0, end = 0; row < matrix_.n_rows; offsets_[++row] = end) {
    for (; entry < offsets_[row + 1]; ++entry) {
      const std::int32_t column = columns_[entry];
      values_[end] = scales[column] * values_[entry];
      columns_[end] = new_indices[column];
      end += scales[column] > 0.0 ? 1 : 0;
    }
  }
  set_matrix(column_count);
}

void MergedMatrix::set_matrix(Index column_count) {
  const Index width = std::max<Index>(column_count, 1);
  const CsrRows<double, std::int32_t> storage{values_.data(), columns_.data(), offsets_.data(),
                                              offsets_.data() + 1, width};
  matrix_ = {storage, std::ssize(offsets_) - 1, width, offsets_.back()};
}

}  // namespace swiftmargin

#include "model/sparse_weights.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>
#include <string>

namespace swiftmargin {
namespace {

/// Entries of a row in one format, so that the weights' loop is not compiled for each row type.
struct EntryBlock {
  static constexpr Index kCapacity = 256;
  std::array<Index, kCapacity> columns;
  std::array<double, kCapacity> values;
  Index size;
};

[[noreturn]] void throw_invalid_column(Index column) {
  throw std::invalid_argument("coef_ is not a valid CSC matrix: column " + std::to_string(column) +
                              " has an indptr or indices value that is out of range.");
}

template <class Value, class Integer>
void add_block(const EntryBlock& block, const CscWeights<Value, Integer>& weights,
               std::span<double> scores) {
  const Index stored_count = std::min(std::ssize(weights.models), std::ssize(weights.values));
  const Integer* const models = weights.models.data();
  const Value* const values = weights.values.data();
  // Separate loops let the cache misses of all columns overlap.
  for (Index entry = 0; entry < block.size; ++entry) {
    __builtin_prefetch(&weights.offsets[block.columns[entry]]);
  }
  for (Index entry = 0; entry < block.size; ++entry) {
    const Index begin = weights.offsets[block.columns[entry]];
    const Index end = weights.offsets[block.columns[entry] + 1];
    if (begin < 0 || end < begin || end > stored_count) throw_invalid_column(block.columns[entry]);
    __builtin_prefetch(models + begin);
    __builtin_prefetch(values + begin);
    __builtin_prefetch(models + end);
    __builtin_prefetch(values + end);
  }
  for (Index entry = 0; entry < block.size; ++entry) {
    const Index column = block.columns[entry];
    const double value = block.values[entry];
    const Index end = weights.offsets[column + 1];
    for (Index index = weights.offsets[column]; index < end; ++index) {
      const auto model = static_cast<std::size_t>(models[index]);
      if (model >= scores.size()) throw_invalid_column(column);
      scores[model] += value * values[index];
    }
  }
}

}  // namespace

void add_sparse_scores(const Matrix& matrix, Index row_index, const SparseWeights& weights,
                       std::span<double> scores) {
  EntryBlock block;
  const auto add_entries = [&]() __attribute__((noinline)) {
    std::visit([&](const auto& view) { add_block(block, view, scores); }, weights);
  };
  matrix.visit([&](const auto& view) {
    const auto row = view.row(row_index);
    if (!has_valid_columns(row, matrix.n_columns)) {
      scores[0] = std::numeric_limits<double>::quiet_NaN();
      return;
    }
    for (Index begin = 0; begin < row.size; begin += EntryBlock::kCapacity) {
      bool is_finite = true;
      Index size = 0;
      for (Index entry = begin; entry < std::min(begin + EntryBlock::kCapacity, row.size);
           ++entry) {
        block.columns[size] = row.column(entry);
        block.values[size] = row.values[entry];
        is_finite &= 0.0 * row.values[entry] == 0.0;
        size += static_cast<Index>(row.values[entry] != 0);
      }
      block.size = size;
      add_entries();
      if (!is_finite) scores[0] = std::numeric_limits<double>::quiet_NaN();
    }
  });
}

}  // namespace swiftmargin

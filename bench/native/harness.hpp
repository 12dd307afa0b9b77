#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "matrix/dataset.hpp"

namespace swiftmargin::bench {

/// The entry count of each generated matrix: 2^25, which exceeds the caches, or 2^16 with
/// `--small`.
[[nodiscard]] Index get_entry_count();

/// Reports `bytes` per iteration as a rate, and as a percentage of the sequential read bandwidth
/// measured with `n_threads` threads.
void report_traffic(benchmark::State& state, double bytes, int n_threads);

/// Runs a benchmark with 1, 2, 4, ... threads as its argument.
void configure_thread_counts(benchmark::internal::Benchmark* benchmark);

/// Unit-norm rows of 256 entries with random labels. Sparse column indices follow Zipf's law.
template <class Value, bool kDense>
class GeneratedData {
 public:
  static constexpr Index kRowSize = 256;

  static const GeneratedData& get_instance() {
    static const GeneratedData instance;
    return instance;
  }

  [[nodiscard]] const Dataset& data() const { return *data_; }
  [[nodiscard]] const std::vector<double>& labels() const { return labels_; }
  [[nodiscard]] RowIndices shuffled_rows() const { return shuffled_rows_; }

  /// The bytes read per row, excluding the weights.
  static constexpr double kRowBytes =
      kRowSize * (sizeof(Value) + (kDense ? 0 : sizeof(std::int32_t)));

 private:
  GeneratedData() : values_(get_entry_count()), columns_(kDense ? 0 : get_entry_count()) {
    const Index n_rows = get_entry_count() / kRowSize;
    const Index n_columns = kDense ? kRowSize : get_entry_count() / 16;
    Random random(0);
    for (Value& value : values_.span()) value = random.draw_index(2) == 0 ? 0.0625 : -0.0625;
    for (Index row = 0; row < n_rows; ++row) {
      labels_.push_back(random.draw_index(2) == 0 ? 1.0 : -1.0);
      shuffled_rows_.push_back(row);
      if constexpr (!kDense)
        draw_columns(columns_.span().subspan(row * kRowSize, kRowSize), n_columns, random);
    }
    for (Index row = 0; row <= n_rows; ++row) offsets_.push_back(row * kRowSize);
    random.shuffle(shuffled_rows_);
    Matrix matrix{DenseRows<Value>{values_.data(), n_columns}, n_rows, n_columns,
                  get_entry_count()};
    if constexpr (!kDense) {
      matrix.storage = CsrRows<Value, std::int32_t>{
          values_.data(), columns_.data(), offsets_.data(), offsets_.data() + 1, n_columns};
    }
    data_.emplace(matrix, Executor(get_default_thread_count()));
  }

  /// Each entry is drawn from its own range of columns, so the indices are sorted.
  static void draw_columns(std::span<std::int32_t> columns, Index n_columns, Random& random) {
    const Index range_size = n_columns / kRowSize;
    for (Index entry = 0; entry < kRowSize; ++entry) {
      const double rank =
          std::pow(range_size, static_cast<double>(random.draw_index(1 << 20)) / (1 << 20));
      // An odd multiplier scatters the frequent columns over the range.
      columns[entry] = static_cast<std::int32_t>(
          (entry * range_size) + ((static_cast<Index>(rank) * 40503 + entry * 8) % range_size));
    }
  }

  Buffer<Value> values_;
  Buffer<std::int32_t> columns_;
  std::vector<Index> offsets_;
  std::vector<double> labels_;
  std::vector<Index> shuffled_rows_;
  std::optional<Dataset> data_;
};

using Sparse64 = GeneratedData<double, false>;
using Sparse32 = GeneratedData<float, false>;
using Dense64 = GeneratedData<double, true>;
using Dense32 = GeneratedData<float, true>;

}  // namespace swiftmargin::bench

#define BENCHMARK_EACH_STORAGE(function, options) \
  BENCHMARK(function<Sparse64>)->Apply(options);  \
  BENCHMARK(function<Sparse32>)->Apply(options);  \
  BENCHMARK(function<Dense64>)->Apply(options);   \
  BENCHMARK(function<Dense32>)->Apply(options)

#pragma once

#include <type_traits>

#include "base/pack.hpp"
#include "matrix/rows.hpp"

// Dot products and axpy updates of one row with a dense vector. Each element of the vector is
// a Pack that interleaves several weight vectors, so they share one cache miss per entry.
namespace swiftmargin {

template <class Row>
[[nodiscard]] double compute_squared_norm(const Row& row) {
  double sum = 0.0;
#pragma omp simd reduction(+ : sum)
  for (Index entry = 0; entry < row.size; ++entry) {
    const double value = row.values[entry];
    sum += value * value;
  }
  return sum;
}

/// The number of entries per call of dot's `on_block`.
inline constexpr Index kBlockEntries = 8;

/// Returns row . vector for each lane, accumulated in type `Sum`. Calls `on_block()` for each full
/// block of entries, so that the caller can interleave prefetches with the loads.
template <class Sum, class Row, class Element, class OnBlock>
[[nodiscard, gnu::always_inline, gnu::flatten]] inline auto dot(const Row& row,
                                                                const Element* vector,
                                                                const OnBlock& on_block) {
  constexpr int kLanes = Element::RowsAtCompileTime;
  using Result = Pack<kLanes, Sum>;
  Index entry = 0;
  const auto multiply_entry = [&](Index offset) -> Result {
    return static_cast<Sum>(row.values[offset]) * convert<Sum>(vector[row.column(offset)]);
  };
  Result total = Result::Zero();
  if constexpr (Row::kDense && kLanes == 1) {
    // Vectorize over consecutive columns. Process two blocks at once, because gcc converts a
    // single block of float32 through memory, which takes three times as long.
    using Value = std::remove_cvref_t<decltype(*row.values)>;
    const auto multiply_block = [&]<int kWidth>(Index offset) -> Pack<kWidth, Sum> {
      const Pack<kWidth, Value> values = Pack<kWidth, Value>::Map(row.values + offset);
      return convert<Sum>(values) * Pack<kWidth, Sum>::Map(vector[offset].data());
    };
    Pack<2 * kBlockEntries, Sum> sums = Pack<2 * kBlockEntries, Sum>::Zero();
    for (; entry + (2 * kBlockEntries) <= row.size; entry += 2 * kBlockEntries) {
      on_block();
      on_block();
      sums += multiply_block.template operator()<2 * kBlockEntries>(entry);
    }
    Pack<kBlockEntries, Sum> first = sums.template head<kBlockEntries>();
    if (entry + kBlockEntries <= row.size) {
      on_block();
      first += multiply_block.template operator()<kBlockEntries>(entry);
      entry += kBlockEntries;
    }
    total[0] = (first + sums.template tail<kBlockEntries>()).sum();
  } else {
    Result odd = Result::Zero();
    for (; entry + kBlockEntries <= row.size; entry += kBlockEntries) {
      on_block();
      total += (multiply_entry(entry) + multiply_entry(entry + 1)) +
               (multiply_entry(entry + 2) + multiply_entry(entry + 3));
      odd += (multiply_entry(entry + 4) + multiply_entry(entry + 5)) +
             (multiply_entry(entry + 6) + multiply_entry(entry + 7));
    }
    total += odd;
  }
  // The remainder is unrolled by hand: auto-vectorization makes so short a loop slower.
  if (entry + 4 <= row.size) {
    total += (multiply_entry(entry) + multiply_entry(entry + 1)) +
             (multiply_entry(entry + 2) + multiply_entry(entry + 3));
    entry += 4;
  }
  if (entry + 2 <= row.size) {
    total += multiply_entry(entry) + multiply_entry(entry + 1);
    entry += 2;
  }
  if (entry < row.size) total += multiply_entry(entry);
  return total;
}

template <class Row, class Element>
[[nodiscard, gnu::flatten]] Element dot(const Row& row, const Element* vector) {
  return dot<typename Element::Scalar>(row, vector, [] {});
}

template <class Row>
[[nodiscard]] double dot(const Row& row, const double* vector) {
  return dot(row, as_packs(vector))[0];
}

/// vector += factor * row for each lane. Calls `on_write(value)` with each value that it writes.
template <class Row, class Element, class OnWrite>
[[gnu::always_inline]] inline void add_scaled(const Row row, const Element& factor,
                                              Element* __restrict vector, const OnWrite& on_write) {
  using Scalar = typename Element::Scalar;
  // A local copy cannot alias `vector`, so it stays in registers.
  const Element local_factor = factor;  // NOLINT(performance-unnecessary-copy-initialization)
#pragma GCC unroll 4
  for (Index entry = 0; entry < row.size; ++entry) {
    Element& element = vector[row.column(entry)];
    const Element sum = element + (static_cast<Scalar>(row.values[entry]) * local_factor);
    element = sum;
    on_write(sum);
  }
}

template <class Row, class Element>
[[gnu::flatten]] void add_scaled(const Row& row, const Element& factor, Element* vector) {
  add_scaled(row, factor, vector, [](const Element&) {});
}

/// Like add_scaled. Returns each lane's norm over the written elements, which bounds the rounding
/// error of the update.
template <class Row, class Element>
[[gnu::flatten, gnu::noinline]] Element add_scaled_with_norm(const Row& row, const Element& factor,
                                                             Element* vector) {
  // Two alternating accumulators hide the latency of the addition.
  Element sum = Element::Zero();
  Element other_sum = Element::Zero();
  add_scaled(row, factor, vector, [&](const Element& written) {
    const Element updated_sum = sum + written.square();
    sum = other_sum;
    other_sum = updated_sum;
  });
  return (sum + other_sum).sqrt();
}

template <class Row>
void add_scaled(const Row& row, double factor, double* vector) {
  add_scaled(row, Pack<1>(factor), as_packs(vector));
}

/// Writes factor * row to the row's columns of `copy`. Other columns are unchanged.
template <class Row, class Scalar>
void copy_scaled(const Row row, double factor, Scalar* __restrict copy) {
  for (Index entry = 0; entry < row.size; ++entry) {
    copy[row.column(entry)] = static_cast<Scalar>(factor * row.values[entry]);
  }
}

}  // namespace swiftmargin

#include "matrix/products.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "matrix/column_major.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {
namespace {

/// A vector with more entries than this exceeds the L2 cache.
constexpr Index kMaxCachedColumns = 131'072;

/// vector += factor * row, prefetching the elements of later entries, and then those of `next_row`.
template <class Row>
void add_with_prefetch(const Row row, double factor, double* __restrict vector, const Row next_row,
                       const double* next_vector) {
  constexpr Index kDistance = 48;
  const Index split = std::max<Index>(row.size - kDistance, 0);
#pragma GCC unroll 4
  for (Index entry = 0; entry < split; ++entry) {
    __builtin_prefetch(vector + row.columns[entry + kDistance], 1);
    vector[row.columns[entry]] += factor * row.values[entry];
  }
  for (Index entry = split; entry < row.size; ++entry) {
    if (entry - split < next_row.size) {
      __builtin_prefetch(next_vector + next_row.columns[entry - split], 1);
    }
    vector[row.columns[entry]] += factor * row.values[entry];
  }
}

/// Calls `add(stream, factor, next_factor, sum)` for the rows whose factor is not zero.
template <class Add>
void add_rows(const Matrix& matrix, RowIndices rows, const double* factors, std::span<double> total,
              const Executor& executor, const Add& add) {
  const auto add_part = [&](Index begin, Index end, double* sum) {
    // Listing the rows in batches lets the stream prefetch just those that are used.
    constexpr Index kBatch = 1024;
    std::array<Index, kBatch> used_rows;
    std::array<double, kBatch> used_factors;
    while (begin < end) {
      Index n_used = 0;
      for (; begin < end && n_used < kBatch; ++begin) {
        used_rows[n_used] = rows[begin];
        used_factors[n_used] = factors[begin];
        n_used += static_cast<Index>(factors[begin] != 0.0);
      }
      executor.check_cancelled();
      for_each_row(matrix, RowIndices(used_rows).first(n_used), executor, [&](const auto& stream) {
        const Index position = stream.position();
        add(stream, used_factors[position], used_factors[std::min(position + 1, n_used - 1)], sum);
      });
    }
  };
  executor.sum_vectors(std::ssize(rows), matrix.estimate_row_work(), total, add_part);
}

}  // namespace

void multiply(const Matrix& matrix, RowIndices rows, const double* vector, double* products,
              const Executor& executor) {
  if (matrix.is_column_major) {
    column_major::multiply(matrix, rows, vector, products, executor);
    return;
  }
  executor.for_each_chunk(
      std::ssize(rows), matrix.estimate_row_work(), [&](Index begin, Index end) {
        for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
          products[begin + stream.position()] = stream.dot(vector);
        });
      });
}

void add_transposed(const Matrix& matrix, RowIndices rows, const double* factors,
                    std::span<double> total, const Executor& executor) {
  if (matrix.is_column_major) {
    column_major::add_transposed(matrix, rows, factors, total, executor);
    return;
  }
  const Index second_half = std::ssize(total) >= 2 * matrix.n_columns ? matrix.n_columns : 0;
  // Branch-free, since the sign of a factor is unpredictable.
  const auto get_offset = [second_half](double factor) {
    return second_half * static_cast<Index>(std::signbit(factor));
  };
  const auto add_row = [&]<class Stream>(const Stream& stream, double factor, double next_factor,
                                         double* sum) {
    double* const destination = sum + get_offset(factor);
    if constexpr (!Stream::Row::kDense) {
      if (matrix.n_columns > kMaxCachedColumns) {
        add_with_prefetch(stream.row(), factor, destination, stream.row(1),
                          sum + get_offset(next_factor));
        return;
      }
    }
    add_scaled(stream.row(), factor, destination);
  };
  add_rows(matrix, rows, factors, total, executor, add_row);
}

void add_squares(const Matrix& matrix, RowIndices rows, const double* factors,
                 std::span<double> total, const Executor& executor) {
  if (matrix.is_column_major) {
    column_major::add_squares(matrix, rows, factors, total, executor);
    return;
  }
  add_rows(matrix, rows, factors, total, executor,
           [](const auto& stream, double factor, double /*next_factor*/, double* sum) {
             const auto row = stream.row();
             for (Index entry = 0; entry < row.size; ++entry) {
               sum[row.column(entry)] += factor * row.values[entry] * row.values[entry];
             }
           });
}

void add_gram_product(const Matrix& matrix, RowIndices rows, const double* factors,
                      const double* vector, double offset, std::span<double> total,
                      const Executor& executor) {
  const auto add_part = [&](Index begin, Index end, double* sum) {
    double factor_sum = 0.0;
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const double factor = factors[begin + stream.position()] * (stream.dot(vector) + offset);
      add_scaled(stream.row(), factor, sum);
      factor_sum += factor;
    });
    sum[matrix.n_columns] += factor_sum;
  };
  executor.sum_vectors(std::ssize(rows), 2 * matrix.estimate_row_work(), total, add_part);
}

}  // namespace swiftmargin

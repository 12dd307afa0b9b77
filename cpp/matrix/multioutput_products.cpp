#include "matrix/multioutput_products.hpp"

#include <algorithm>
#include <array>

#include "matrix/block_products.hpp"
#include "matrix/row_block.hpp"

namespace swiftmargin {
namespace {

constexpr Index kBatchRows = 48;
constexpr Index kPrefetchEntries = 12;

template <class Row>
void prefetch_column(const Row& row, Index entry, const double* weights, Index count) {
  if constexpr (!Row::kDense) {
    if (entry >= row.size) return;
    const double* column = weights + (row.column(entry) * count);
    for (Index output = 0; output < std::min<Index>(count + 7, 40); output += 8)
      __builtin_prefetch(column + std::min(output, count - 1));
  }
}

template <class Row>
void multiply_entries(const Row row, const double* weights, Index count,
                      double* __restrict values) {
  const auto get_column = [&](Index entry) { return weights + (row.column(entry) * count); };
  Index entry = 0;
  for (; entry + 4 <= row.size; entry += 4) {
    for (Index ahead = 0; ahead < 4; ++ahead)
      prefetch_column(row, entry + kPrefetchEntries + ahead, weights, count);
    const Pack<4> x = Pack<4, std::remove_cvref_t<decltype(*row.values)>>::Map(row.values + entry)
                          .template cast<double>();
    const std::array columns{get_column(entry), get_column(entry + 1), get_column(entry + 2),
                             get_column(entry + 3)};
#pragma omp simd
    for (Index output = 0; output < count; ++output) {
      values[output] += ((x[0] * columns[0][output]) + (x[1] * columns[1][output])) +
                        ((x[2] * columns[2][output]) + (x[3] * columns[3][output]));
    }
  }
  for (; entry < row.size; ++entry) {
    Eigen::ArrayXd::Map(values, count) +=
        static_cast<double>(row.values[entry]) * Eigen::ArrayXd::Map(get_column(entry), count);
  }
}

/// `convert(value, column)` gives the factor of an entry.
template <class Row, class Convert>
void add_entries(const Row row, const double* __restrict values, Index count, double* weights,
                 const Convert& convert) {
  for (Index entry = 0; entry < row.size; ++entry) {
    prefetch_column(row, entry + kPrefetchEntries, weights, count);
    const double factor = convert(row.values[entry], row.column(entry));
    double* const column = weights + (row.column(entry) * count);
#pragma omp simd
    for (Index output = 0; output < count; ++output) column[output] += factor * values[output];
  }
}

void run_by_row(const Matrix& matrix, RowIndices rows, Index first_position,
                const MultioutputPass& pass, double* sum, const Executor& executor) {
  const Index count = pass.output_count;
  const Index intercept_offset = count * matrix.n_columns;
  Eigen::ArrayXd values(count);
  for (Index index = 0; index < std::ssize(rows); ++index) {
    if (index % 64 == 0) executor.check_cancelled();
    values.setZero();
    if (pass.model != nullptr) {
      multiply_row(matrix, rows[index], pass.model, std::span(values.data(), count));
      values += Eigen::ArrayXd::Map(pass.model + intercept_offset, count);
    }
    pass.transform(first_position + index, values);
    if (sum == nullptr) continue;
    matrix.visit([&](const auto& view) {
      add_entries(view.row(rows[index]), values.data(), count, sum,
                  [squares = pass.squares_entries](double value, Index /*column*/) {
                    return squares ? value * value : value;
                  });
    });
    Eigen::ArrayXd::Map(sum + intercept_offset, count) += values;
  }
}

template <class Scalar>
void run_by_batch(const Matrix& matrix, RowIndices rows, Index first_position,
                  const MultioutputPass& pass, double* sum, const Executor& executor) {
  using Values = Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
  const Index count = pass.output_count;
  const Index last = matrix.n_columns;
  PackedMatrix<Scalar> weights(pass.model != nullptr ? last : 0, count);
  for (Index column = 0; column < last && pass.model != nullptr; ++column)
    weights.set_row(column, pass.model + (column * count), count);
  const Index width = weights.get_padded_width();
  RowBlock<Scalar> block(matrix, kBatchRows);
  PackedMatrix<Scalar> factors(kBatchRows, count);
  Values products(width, kBatchRows);
  Values total = Values::Zero(width, sum != nullptr ? round_up(last, kTileRows) : 0);
  Eigen::ArrayXd values(count);
  for (Index first = 0; first < std::ssize(rows); first += kBatchRows) {
    executor.check_cancelled();
    block.load(rows.subspan(first, std::min(kBatchRows, std::ssize(rows) - first)));
    products.setZero();
    if (pass.model != nullptr) block.add_product(weights, {products.data(), width});
    for (Index row = 0; row < block.size(); ++row) {
      values = products.col(row).head(count).template cast<double>();
      if (pass.model != nullptr) values += Eigen::ArrayXd::Map(pass.model + (last * count), count);
      pass.transform(first_position + first + row, values);
      if (sum == nullptr) continue;
      Eigen::ArrayXd::Map(sum + (last * count), count) += values;
      block.pack_row(factors, row, values);
    }
    if (sum != nullptr) block.add_transposed_product(factors, {total.data(), width});
  }
  if (sum != nullptr)
    Eigen::ArrayXXd::Map(sum, count, last) +=
        total.topLeftCorner(count, last).template cast<double>();
}

}  // namespace

void compute_multioutput_products(const Matrix& matrix, RowIndices rows,
                                  const MultioutputPass& pass, const Executor& executor) {
  const auto run_part = [&](Index begin, Index end, double* sum) {
    const auto run_dense = pass.allows_float32 ? run_by_batch<float> : run_by_batch<double>;
    const auto run = matrix.is_dense() && !pass.squares_entries ? run_dense : run_by_row;
    run(matrix, rows.subspan(begin, end - begin), begin, pass, sum, executor);
  };
  const Index row_count = std::ssize(rows);
  const double work = estimate_multioutput_row_work(matrix, pass.output_count);
  if (!pass.total.empty()) return executor.sum_vectors(row_count, work, pass.total, run_part);
  // One part for each thread, so that batches are full.
  const auto part_count = static_cast<Index>(
      std::clamp<double>(work * static_cast<double>(row_count) / 1e5, 1, executor.n_threads()));
  executor.run(part_count, [&](Index part) {
    run_part(row_count * part / part_count, row_count * (part + 1) / part_count, nullptr);
  });
}

double estimate_multioutput_row_work(const Matrix& matrix, Index output_count) {
  const auto count = static_cast<double>(output_count);
  if (matrix.is_dense()) return 15.0 + estimate_block_row_work(matrix, output_count);
  return 15.0 + count + (matrix.get_entries_per_row() * (2.0 + (0.2 * count)));
}

void multiply_row(const Matrix& matrix, Index row, const double* weights,
                  std::span<double> values) {
  matrix.visit([&](const auto& view) {
    multiply_entries(view.row(row), weights, std::ssize(values), values.data());
  });
}

void add_row(const Matrix& matrix, Index row, std::span<const double> values,
             const double* column_scales, double* weights) {
  matrix.visit([&](const auto& view) {
    add_entries(view.row(row), values.data(), std::ssize(values), weights,
                [column_scales](double value, Index column) {
                  return column_scales != nullptr ? value * column_scales[column] : value;
                });
  });
}

}  // namespace swiftmargin

#include "matrix/compensated.hpp"

#include <algorithm>

#include "matrix/column_major.hpp"
#include "matrix/row_stream.hpp"

namespace swiftmargin {
namespace {

/// The cost of a compensated product over that of a float64 one.
constexpr double kWorkRatio = 8.0;

void add_term(CompensatedVector& sums, Index index, double value, double factor,
              double factor_tail) {
  add_compensated_product(sums.heads[index], sums.tails[index], value, factor, factor_tail);
  sums.magnitudes[index] += std::abs(value * factor);
}

}  // namespace

CompensatedVector& CompensatedVector::operator+=(const CompensatedVector& other) {
  for (Index index = 0; index < std::ssize(heads); ++index) {
    add_compensated(heads[index], tails[index], other.heads[index], other.tails[index]);
    magnitudes[index] += other.magnitudes[index];
  }
  return *this;
}

CompensatedVector multiply_compensated(const Matrix& matrix, RowIndices rows,
                                       std::span<const double> model, const Executor& executor) {
  if (matrix.is_column_major)
    return column_major::multiply_compensated(matrix, rows, model, executor);
  CompensatedVector products(std::ssize(rows));
  const double work = kWorkRatio * matrix.estimate_row_work();
  executor.for_each_chunk(std::ssize(rows), work, [&](Index begin, Index end) {
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const auto row = stream.row();
      double head = model.back();
      double tail = 0.0;
      double magnitude = std::abs(head);
      for (Index entry = 0; entry < row.size; ++entry) {
        const double weight = model[row.column(entry)];
        add_compensated_product(head, tail, row.values[entry], weight, 0.0);
        magnitude += std::abs(row.values[entry] * weight);
      }
      const Index position = begin + stream.position();
      products.heads[position] = head;
      products.tails[position] = tail;
      products.magnitudes[position] = magnitude;
    });
  });
  return products;
}

CompensatedVector multiply_transposed_compensated(const Matrix& matrix, RowIndices rows,
                                                  const double* factors, const double* factor_tails,
                                                  const Executor& executor) {
  if (matrix.is_column_major) {
    return column_major::multiply_transposed_compensated(matrix, rows, factors, factor_tails,
                                                         executor);
  }
  const Index row_count = std::ssize(rows);
  const double work = static_cast<double>(row_count) * matrix.estimate_row_work();
  const auto part_count = static_cast<Index>(std::clamp<double>(
      work / (1e4 + (3.0 * static_cast<double>(matrix.n_columns))), 1, executor.n_threads()));
  std::vector<CompensatedVector> parts(part_count);
  executor.run(part_count, [&](Index part) {
    CompensatedVector& sums = parts[part] = CompensatedVector(matrix.n_columns + 1);
    const Index begin = row_count * part / part_count;
    const Index end = row_count * (part + 1) / part_count;
    for_each_row(matrix, rows.subspan(begin, end - begin), executor, [&](const auto& stream) {
      const double factor = factors[begin + stream.position()];
      const double factor_tail = factor_tails[begin + stream.position()];
      if (factor == 0.0) return;
      const auto row = stream.row();
      // A row holds each column once.
#pragma GCC ivdep
      for (Index entry = 0; entry < row.size; ++entry) {
        add_term(sums, row.column(entry), row.values[entry], factor, factor_tail);
      }
      add_term(sums, matrix.n_columns, 1.0, factor, factor_tail);
    });
  });
  for (Index part = 1; part < part_count; ++part) parts[0] += parts[part];
  return std::move(parts[0]);
}

}  // namespace swiftmargin

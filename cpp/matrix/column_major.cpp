#include "matrix/column_major.hpp"

#include <numeric>

#include "matrix/products.hpp"
#include "matrix/row_kernels.hpp"

namespace swiftmargin::column_major {
namespace {

std::vector<Index> list_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), Index{0});
  return indices;
}

}  // namespace

std::vector<double> scatter(RowIndices rows, const double* values, Index size) {
  std::vector<double> vector(size);
  for (Index index = 0; index < std::ssize(rows); ++index) vector[rows[index]] = values[index];
  return vector;
}

std::vector<double> multiply_models(const Matrix& matrix, RowIndices rows, const double* vectors,
                                    Index count, const Executor& executor) {
  std::vector<double> products(rows.size() * count);
  for (Index model = 0; model < count; ++model) {
    std::vector<Index> support;
    std::vector<double> weights;
    for (Index column = 0; column < matrix.n_columns; ++column) {
      if (const double weight = vectors[(column * count) + model]; weight != 0.0) {
        support.push_back(column);
        weights.push_back(weight);
      }
    }
    std::vector<double> scores(matrix.n_rows);
    swiftmargin::add_transposed(matrix.transpose(), support, weights.data(), scores, executor);
    for (Index index = 0; index < std::ssize(rows); ++index) {
      products[(index * count) + model] = scores[rows[index]];
    }
  }
  return products;
}

void multiply(const Matrix& matrix, RowIndices rows, const double* vector, double* products,
              const Executor& executor) {
  std::ranges::copy(multiply_models(matrix, rows, vector, 1, executor), products);
}

void add_transposed(const Matrix& matrix, RowIndices rows, const double* factors,
                    std::span<double> total, const Executor& executor) {
  if (std::ssize(total) >= 2 * matrix.n_columns) throw_column_major_error();  // No split by sign.
  const std::vector<double> vector = scatter(rows, factors, matrix.n_rows);
  for_each_column(matrix, executor, [&](Index index, const auto& column) {
    total[index] += dot(column, vector.data());
  });
}

void add_squares(const Matrix& matrix, RowIndices rows, const double* factors,
                 std::span<double> total, const Executor& executor) {
  const std::vector<double> vector = scatter(rows, factors, matrix.n_rows);
  for_each_column(matrix, executor, [&](Index index, const auto& column) {
    double sum = 0.0;
    for (Index entry = 0; entry < column.size; ++entry) {
      sum += vector[column.column(entry)] * column.values[entry] * column.values[entry];
    }
    total[index] += sum;
  });
}

void add_row_squares(const Matrix& matrix, std::span<const double> column_scales,
                     std::span<double> totals, const Executor& executor) {
  const std::vector<double> ones(column_scales.empty() ? matrix.n_columns : 0, 1.0);
  swiftmargin::add_squares(matrix.transpose(), list_indices(matrix.n_columns),
                           column_scales.empty() ? ones.data() : column_scales.data(), totals,
                           executor);
}

CompensatedVector multiply_compensated(const Matrix& matrix, RowIndices rows,
                                       std::span<const double> model, const Executor& executor) {
  const std::vector<double> zeros(matrix.n_columns);
  const CompensatedVector sums = swiftmargin::multiply_transposed_compensated(
      matrix.transpose(), list_indices(matrix.n_columns), model.data(), zeros.data(), executor);
  CompensatedVector products(std::ssize(rows));
  for (Index index = 0; index < std::ssize(rows); ++index) {
    products.heads[index] = sums.heads[rows[index]];
    products.tails[index] = sums.tails[rows[index]];
    add_compensated(products.heads[index], products.tails[index], model.back(), 0.0);
    products.magnitudes[index] = sums.magnitudes[rows[index]] + std::abs(model.back());
  }
  return products;
}

CompensatedVector multiply_transposed_compensated(const Matrix& matrix, RowIndices rows,
                                                  const double* factors, const double* factor_tails,
                                                  const Executor& executor) {
  const std::vector<double> heads = scatter(rows, factors, matrix.n_rows);
  const std::vector<double> tails = scatter(rows, factor_tails, matrix.n_rows);
  CompensatedVector sums(matrix.n_columns + 1);
  const auto add_term = [&](Index index, Index row, double value) {
    add_compensated_product(sums.heads[index], sums.tails[index], value, heads[row], tails[row]);
    sums.magnitudes[index] += std::abs(value * heads[row]);
  };
  for_each_column(matrix, executor, [&](Index index, const auto& column) {
    for (Index entry = 0; entry < column.size; ++entry) {
      add_term(index, column.column(entry), column.values[entry]);
    }
  });
  for (const Index row : rows) add_term(matrix.n_columns, row, 1.0);
  return sums;
}

}  // namespace swiftmargin::column_major

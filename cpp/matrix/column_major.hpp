#pragma once

#include <span>
#include <vector>

#include "matrix/compensated.hpp"
#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

// Products with a column-major matrix, each as the opposite product with its transpose. Functions
// of products.hpp and compensated.hpp dispatch to the functions of the same name here. Each takes
// O(rows + columns) extra memory, and reads whole columns regardless of `rows`.
namespace swiftmargin::column_major {

void multiply(const Matrix& matrix, RowIndices rows, const double* vector, double* products,
              const Executor& executor);

/// The products with `count` vectors. `vectors` and the result are in C order, with `count`
/// columns.
[[nodiscard]] std::vector<double> multiply_models(const Matrix& matrix, RowIndices rows,
                                                  const double* vectors, Index count,
                                                  const Executor& executor);

void add_transposed(const Matrix& matrix, RowIndices rows, const double* factors,
                    std::span<double> total, const Executor& executor);

void add_squares(const Matrix& matrix, RowIndices rows, const double* factors,
                 std::span<double> total, const Executor& executor);

/// totals[i] += sum over j of column_scales[j] x_ij^2, for every row. Empty scales stand for 1.
void add_row_squares(const Matrix& matrix, std::span<const double> column_scales,
                     std::span<double> totals, const Executor& executor);

[[nodiscard]] CompensatedVector multiply_compensated(const Matrix& matrix, RowIndices rows,
                                                     std::span<const double> model,
                                                     const Executor& executor);

[[nodiscard]] CompensatedVector multiply_transposed_compensated(const Matrix& matrix,
                                                                RowIndices rows,
                                                                const double* factors,
                                                                const double* factor_tails,
                                                                const Executor& executor);

/// A vector with values[k] at rows[k], which are distinct, and 0 at the other `size` indices.
[[nodiscard]] std::vector<double> scatter(RowIndices rows, const double* values, Index size);

/// Calls `action(index, column)` with a row view of each column, on several threads.
template <class Action>
void for_each_column(const Matrix& matrix, const Executor& executor, const Action& action) {
  const Matrix transpose = matrix.transpose();
  executor.for_each_chunk(matrix.n_columns, transpose.estimate_row_work(),
                          [&](Index begin, Index end) {
                            transpose.visit([&](const auto& view) {
                              for (Index index = begin; index < end; ++index) {
                                action(index, view.row(index));
                              }
                            });
                          });
}

}  // namespace swiftmargin::column_major

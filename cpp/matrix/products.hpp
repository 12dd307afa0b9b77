#pragma once

#include <span>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

// Threaded products with the matrix whose row k is row `rows[k]` of `matrix`.
namespace swiftmargin {

/// products[k] = x_k . vector
void multiply(const Matrix& matrix, RowIndices rows, const double* vector, double* products,
              const Executor& executor);

/// total += sum over k of factors[k] x_k. Rows with a zero factor are not read.
/// If `total` has two entries for each column, rows with negative factors go to its second half.
void add_transposed(const Matrix& matrix, RowIndices rows, const double* factors,
                    std::span<double> total, const Executor& executor);

/// total += sum over k of factors[k] x_k^2, entry by entry.
void add_squares(const Matrix& matrix, RowIndices rows, const double* factors,
                 std::span<double> total, const Executor& executor);

/// total += sum over k of factors[k] (x_k . vector + offset) (x_k, 1), reading each row once.
/// `total` has one entry more than there are columns.
void add_gram_product(const Matrix& matrix, RowIndices rows, const double* factors,
                      const double* vector, double offset, std::span<double> total,
                      const Executor& executor);

}  // namespace swiftmargin

#pragma once

#include <Eigen/Core>
#include <functional>
#include <span>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

// Products of rows (x, 1) with a model of several outputs. The model is stored by column, with the
// outputs of a column adjacent and the intercepts last.
namespace swiftmargin {

/// One pass over rows, which reads each row once for both of its products.
struct MultioutputPass {
  Index output_count = 0;

  /// Each row's values start as model (x, 1), or as zeros if this is null.
  const double* model = nullptr;

  /// Receives a row's position and its values, which it may change. Any thread may call it.
  std::function<void(Index, Eigen::Ref<Eigen::ArrayXd>)> transform;

  /// Unless it is empty, total += values (x, 1)'.
  std::span<double> total{};

  /// Whether `total` gets the squares of the entries of x instead.
  bool squares_entries = false;

  /// Whether the products of dense rows may be rounded to float32.
  bool allows_float32 = false;
};

/// Dense rows are multiplied in blocks, as matrix products.
void compute_multioutput_products(const Matrix& matrix, RowIndices rows,
                                  const MultioutputPass& pass, const Executor& executor);

/// The work of one of a row's two products in `compute_multioutput_products`.
[[nodiscard]] double estimate_multioutput_row_work(const Matrix& matrix, Index output_count);

/// values += weights x, for one row.
void multiply_row(const Matrix& matrix, Index row, const double* weights, std::span<double> values);

/// weights += values (column_scales x)', for one row. Null `column_scales` are ones.
void add_row(const Matrix& matrix, Index row, std::span<const double> values,
             const double* column_scales, double* weights);

}  // namespace swiftmargin

#pragma once

#include <Eigen/Core>
#include <functional>

#include "matrix/dataset.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin {

/// A pass in which each row x adds values (column_scales x)' to weights of several outputs, and
/// sees the additions of all rows before it. See multioutput_products.hpp for the layout.
struct SequentialPass {
  Index output_count = 0;
  double* weights = nullptr;
  const double* column_scales = nullptr;  ///< Null for ones.

  /// Receives a row's index and its product with the weights. Replaces the product by the values
  /// to add, or returns false. One thread calls it, and it must not throw.
  std::function<bool(Index, Eigen::Ref<Eigen::ArrayXd>)> take_step;

  /// Whether dense rows and the weights may be rounded to float32.
  bool allows_float32 = false;
};

/// Threads share the columns of long sparse rows. Dense rows are multiplied in blocks, whose
/// outputs the threads share, and a block's Gram matrix corrects for the steps within it.
void run_sequential_pass(const Dataset& data, RowIndices order, const SequentialPass& pass,
                         const Executor& executor);

}  // namespace swiftmargin

#pragma once

#include "matrix/packed_matrix.hpp"
#include "matrix/row_slices.hpp"

namespace swiftmargin {

/// A copy of a few rows of a dense matrix, which stays in the cache between its products.
template <class Scalar>
class RowBlock {
 public:
  using Packed = PackedMatrix<Scalar>;

  RowBlock(const Matrix& matrix, Index capacity)
      : matrix_(matrix),
        // An odd number of cache lines keeps the rows from mapping to the same cache sets.
        stride_(round_up(matrix.n_columns + kTileRows, 2 * kLineEntries) + kLineEntries),
        values_(round_up(capacity, kTileRows) * stride_) {}

  void load(RowIndices rows) {
    size_ = std::ssize(rows);
    for_each_row_slice(matrix_, rows, 0, matrix_.n_columns, [&](Index row, auto slice) {
      std::copy_n(slice.values, slice.size, &values_[row * stride_]);
    });
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] auto get_row(Index row) {
    return Eigen::ArrayX<Scalar>::Map(&values_[row * stride_], matrix_.n_columns);
  }

  /// result += rows * right. The result needs a multiple of kTileRows rows.
  void add_product(const Packed& right, StridedMatrix<Scalar> result) const {
    for (Index first = 0; first < matrix_.n_columns; first += kDepth) {
      swiftmargin::add_product<Scalar>({&values_[first], stride_}, round_up(size_, kTileRows),
                                       std::min(kDepth, matrix_.n_columns - first), right, first,
                                       result);
    }
  }

  /// result += rows' * right. The result needs a multiple of kTileRows rows.
  void add_transposed_product(const Packed& right, StridedMatrix<Scalar> result) const {
    add_unpacked_transposed_product<Scalar>({values_.data(), stride_}, matrix_.n_columns, right,
                                            size_, result);
  }

  /// Sets a row of `packed`. In float32, values that could make a product denormal become 0.
  static void pack_row(Packed& packed, Index row, Eigen::Ref<Eigen::ArrayXd> values) {
    if constexpr (std::is_same_v<Scalar, float>) {
      for (double& value : values) value = std::abs(value) < 1e-28 ? 0.0 : value;
    }
    packed.set_row(row, values.data(), values.size());
  }

 private:
  static constexpr Index kLineEntries = 64 / sizeof(Scalar);

  /// A panel of the other operand with this many rows stays in the L1 cache.
  static constexpr Index kDepth = 128;

  const Matrix& matrix_;
  Index stride_;
  Buffer<Scalar> values_;
  Index size_ = 0;
};

}  // namespace swiftmargin

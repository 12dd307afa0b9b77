#include "matrix/packed_matrix.hpp"

#include <cstring>

namespace swiftmargin {
namespace {

/// A tile of the result += sign * the sum over k < depth of left[i * row_stride + k * depth_stride]
/// times row k of `panel`. If kInOrder, the terms are added to the result one by one, and `sign`
/// must be 1. Otherwise they are summed first, which is more accurate.
template <bool kInOrder, class Scalar>
[[gnu::always_inline]] inline void add_tile(const Scalar* left, Index row_stride,
                                            Index depth_stride, const Scalar* panel, Index depth,
                                            StridedMatrix<Scalar> tile, Scalar sign = 1) {
  using Simd [[gnu::vector_size(kVectorBytes)]] = Scalar;
  constexpr Index kLanes = kVectorBytes / sizeof(Scalar);
  const auto load = [](const Scalar* address) __attribute__((always_inline)) {
    Simd vector;
    std::memcpy(&vector, address, sizeof(Simd));
    return vector;
  };
  Simd sums[kTileRows * kTileVectors];
  const auto get_address = [&](Index index) __attribute__((always_inline)) {
    return tile.get_row(index / kTileVectors) + (kLanes * (index % kTileVectors));
  };
#pragma GCC unroll 24
  for (Index index = 0; index < kTileRows * kTileVectors; ++index) {
    sums[index] = kInOrder ? load(get_address(index)) : Simd{};
  }
#pragma GCC unroll 2
  for (Index k = 0; k < depth; ++k, left += depth_stride, panel += kTileVectors * kLanes) {
#pragma GCC unroll 24
    for (Index index = 0; index < kTileRows * kTileVectors; ++index) {
      sums[index] += left[(index / kTileVectors) * row_stride] *
                     load(panel + (kLanes * (index % kTileVectors)));
    }
  }
#pragma GCC unroll 24
  for (Index index = 0; index < kTileRows * kTileVectors; ++index) {
    const Simd sum = kInOrder ? sums[index] : load(get_address(index)) + (sign * sums[index]);
    std::memcpy(get_address(index), &sum, sizeof(Simd));
  }
}

/// Adds sign * left' * right, for the first `row_count` columns of `left` and the panel of `right`
/// that starts at `column`.
template <class Scalar>
void add_panel_product(const PackedMatrix<Scalar>& left, Index row_count,
                       const PackedMatrix<Scalar>& right, Index column, Index depth, Scalar sign,
                       StridedMatrix<Scalar> result) {
  static_assert(PackedMatrix<Scalar>::kPanelWidth % kTileRows == 0);
  for (Index row = 0; row < row_count; row += kTileRows) {
    add_tile<false>(&left(0, row), 1, left.kPanelWidth, &right(0, column), depth,
                    {result.get_row(row) + column, result.stride}, sign);
  }
}

}  // namespace

template <class Scalar>
void add_product(StridedMatrix<const Scalar> left, Index row_count, Index depth,
                 const PackedMatrix<Scalar>& right, Index first, StridedMatrix<Scalar> result) {
  for (Index column = 0; column < right.column_count(); column += right.kPanelWidth) {
    for (Index row = 0; row < row_count; row += kTileRows) {
      add_tile<true>(left.get_row(row), left.stride, 1, &right(first, column), depth,
                     {result.get_row(row) + column, result.stride});
    }
  }
}

void add_transposed_product(const PackedMatrix<double>& left, Index row_count,
                            const PackedMatrix<double>& right, Index depth,
                            StridedMatrix<double> result) {
  for (Index column = 0; column < right.column_count(); column += right.kPanelWidth) {
    add_panel_product(left, row_count, right, column, depth, 1.0, result);
  }
}

template <class Scalar>
void add_unpacked_transposed_product(StridedMatrix<const Scalar> left, Index row_count,
                                     const PackedMatrix<Scalar>& right, Index depth,
                                     StridedMatrix<Scalar> result) {
  for (Index column = 0; column < right.column_count(); column += right.kPanelWidth) {
    for (Index row = 0; row < row_count; row += kTileRows) {
      add_tile<false>(left.values + row, 1, left.stride, &right(0, column), depth,
                      {result.get_row(row) + column, result.stride});
    }
  }
}

template <class Scalar>
void add_symmetric_product(const PackedMatrix<Scalar>& block, Index depth, Scalar sign,
                           StridedMatrix<Scalar> result) {
  for (Index column = 0; column < block.column_count(); column += block.kPanelWidth) {
    add_panel_product(block, std::min(column + block.kPanelWidth, block.column_count()), block,
                      column, depth, sign, result);
  }
}

template void add_product(StridedMatrix<const float>, Index, Index, const PackedMatrix<float>&,
                          Index, StridedMatrix<float>);
template void add_product(StridedMatrix<const double>, Index, Index, const PackedMatrix<double>&,
                          Index, StridedMatrix<double>);
template void add_unpacked_transposed_product(StridedMatrix<const float>, Index,
                                              const PackedMatrix<float>&, Index,
                                              StridedMatrix<float>);
template void add_unpacked_transposed_product(StridedMatrix<const double>, Index,
                                              const PackedMatrix<double>&, Index,
                                              StridedMatrix<double>);
template void add_symmetric_product(const PackedMatrix<float>&, Index, float, StridedMatrix<float>);
template void add_symmetric_product(const PackedMatrix<double>&, Index, double,
                                    StridedMatrix<double>);

}  // namespace swiftmargin

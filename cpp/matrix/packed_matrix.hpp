#pragma once

#include <Eigen/Core>
#include <algorithm>

#include "base/buffer.hpp"

// The dense matrix product kernel, after Goto and van de Geijn (2008). Unlike Eigen's, it packs an
// operand once for any number of products, and can add each sum's terms in index order, so that a
// result is bitwise independent of how rows are divided into blocks.
namespace swiftmargin {

inline constexpr Index kVectorBytes = std::max(EIGEN_MAX_STATIC_ALIGN_BYTES, 16);

/// The kernel keeps a tile of kTileRows by kTileVectors SIMD vectors of the result in registers.
inline constexpr Index kTileRows = kVectorBytes == 16 ? 3 : kVectorBytes / 8;
inline constexpr Index kTileVectors = 3;

[[nodiscard]] constexpr Index round_up(Index value, Index multiple) {
  return multiple * ((value + multiple - 1) / multiple);
}

/// A matrix stored as panels of kPanelWidth adjacent columns, each panel in row-major order. The
/// last panel is padded with zeros.
template <class Scalar>
class PackedMatrix {
 public:
  static constexpr Index kPanelWidth = kTileVectors * kVectorBytes / Index{sizeof(Scalar)};

  PackedMatrix(Index row_count, Index column_count)
      : column_count_(column_count),
        // The extra row keeps the panels from mapping to the same cache sets.
        panel_size_((row_count + 1) * kPanelWidth),
        values_(panel_size_ * (get_padded_width() / kPanelWidth)) {}

  [[nodiscard]] Index column_count() const { return column_count_; }
  [[nodiscard]] Index get_padded_width() const { return round_up(column_count_, kPanelWidth); }

  [[nodiscard]] const Scalar& operator()(Index row, Index column) const {
    return values_[get_offset(row, column)];
  }
  [[nodiscard]] Scalar& operator()(Index row, Index column) {
    return values_[get_offset(row, column)];
  }

  /// Sets the first `size` entries of a row to `factor * values`.
  template <class Value>
  void set_row(Index row, const Value* values, Index size, double factor = 1.0) {
    Scalar* destination = &(*this)(row, 0);
    const auto copy_entries = [&](Index count) __attribute__((always_inline)) {
#pragma omp simd
      for (Index k = 0; k < count; ++k) destination[k] = static_cast<Scalar>(factor * values[k]);
    };
    for (; size > kPanelWidth; size -= kPanelWidth) {
      copy_entries(kPanelWidth);
      values += kPanelWidth;
      destination += panel_size_;
    }
    copy_entries(size);
  }

  /// Sets the first `size` entries of a column to `get_value(row)`.
  template <class GetValue>
  void set_column(Index column, Index size, const GetValue& get_value) {
    Scalar* const destination = &(*this)(0, column);
    for (Index row = 0; row < size; ++row) {
      destination[row * kPanelWidth] = static_cast<Scalar>(get_value(row));
    }
  }

 private:
  [[nodiscard]] Index get_offset(Index row, Index column) const {
    return ((column / kPanelWidth) * panel_size_) + (row * kPanelWidth) + (column % kPanelWidth);
  }

  Index column_count_;
  Index panel_size_;
  Buffer<Scalar> values_;
};

/// A row-major matrix in the caller's memory.
template <class Scalar>
struct StridedMatrix {
  Scalar* values = nullptr;
  Index stride = 0;

  [[nodiscard]] Scalar* get_row(Index row) const { return values + (row * stride); }
};

// Each result has `right.get_padded_width()` columns.

/// result += left * right[first : first + depth], where `left` is `row_count` by `depth` and
/// `row_count` is a multiple of kTileRows. The terms of each sum are added in index order.
template <class Scalar>
void add_product(StridedMatrix<const Scalar> left, Index row_count, Index depth,
                 const PackedMatrix<Scalar>& right, Index first, StridedMatrix<Scalar> result);

/// result += left' * right, for the first `depth` rows of both and the first `row_count` columns of
/// `left`. The result needs `row_count` rows, rounded up to a multiple of kTileRows.
void add_transposed_product(const PackedMatrix<double>& left, Index row_count,
                            const PackedMatrix<double>& right, Index depth,
                            StridedMatrix<double> result);

/// The same for a row-major `left`, whose rows must be readable up to `row_count` rounded up to a
/// multiple of kTileRows.
template <class Scalar>
void add_unpacked_transposed_product(StridedMatrix<const Scalar> left, Index row_count,
                                     const PackedMatrix<Scalar>& right, Index depth,
                                     StridedMatrix<Scalar> result);

/// result += sign * block' * block for the first `depth` rows, with `sign` 1 or -1. The result is
/// square, and only its upper triangle is valid.
template <class Scalar>
void add_symmetric_product(const PackedMatrix<Scalar>& block, Index depth, Scalar sign,
                           StridedMatrix<Scalar> result);

}  // namespace swiftmargin

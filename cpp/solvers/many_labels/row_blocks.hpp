#pragma once

#include <algorithm>
#include <array>

#include "base/buffer.hpp"
#include "matrix/row_kernels.hpp"
#include "matrix/row_slices.hpp"
#include "solvers/many_labels/label_state.hpp"
#include "solvers/many_labels/screening.hpp"

// Products in float32 of kLanes vectors with a block B of a few rows. Each block provides:
//
//   load(rows)                           selects the rows
//   multiply(vectors, products)          products = B vectors
//   add_transposed(factors, sums)        sums += B' factors
//   add_moments(factors, sums, squares)  sums += B' factors, and squares += (B * B)' factors,
//                                        entrywise; `load` must precede the next product
namespace swiftmargin::many_labels {

/// Reads the rows in place.
class SparseBlock {
 public:
  explicit SparseBlock(const Matrix& matrix) : matrix_(matrix) {}

  void load(RowIndices rows) { rows_ = rows; }

  void multiply(const Lanes* vectors, Lanes* products) const {
    visit_rows([&](Index position, const auto& row) { products[position] = dot(row, vectors); });
  }

  void add_transposed(const Lanes* factors, Lanes* sums) const {
    visit_rows([&](Index position, const auto& row) { add_scaled(row, factors[position], sums); });
  }

  void add_moments(const Lanes* factors, Lanes* sums, Lanes* squares) const {
    visit_rows([&](Index position, const auto& row) {
      const Lanes factor = factors[position];
      for (Index entry = 0; entry < row.size; ++entry) {
        const auto value = static_cast<float>(row.values[entry]);
        const Lanes product = value * factor;
        sums[row.column(entry)] += product;
        squares[row.column(entry)] += value * product;
      }
    });
  }

 private:
  template <class Action>
  void visit_rows(const Action& action) const {
    visit_sparse_rows(matrix_, [&](const auto& view) __attribute__((flatten)) {
      for (Index position = 0; position < std::ssize(rows_); ++position) {
        action(position, view.row(rows_[position]));
      }
    });
  }

  const Matrix& matrix_;
  RowIndices rows_;
};

/// Copies the rows, for matrix products. The kernel of packed_matrix.hpp would pad the vectors to
/// its panel width.
class DenseBlock {
 public:
  DenseBlock(const Matrix& matrix, Index max_row_count)
      : matrix_(matrix), values_(max_row_count * matrix.n_columns) {}

  void load(RowIndices rows) {
    row_count_ = std::ssize(rows);
    for_each_row_slice(matrix_, rows, 0, matrix_.n_columns, [&](Index position, auto row) {
      copy_scaled(row, 1.0, &values_[position * matrix_.n_columns]);
    });
  }

  void multiply(const Lanes* vectors, Lanes* products) const {
    std::fill_n(products, row_count_, Lanes::Zero());
    add_strided_product({row_count_, matrix_.n_columns}, {matrix_.n_columns, 1}, vectors, products);
  }

  void add_transposed(const Lanes* factors, Lanes* sums) const {
    add_strided_product({matrix_.n_columns, 1}, {row_count_, matrix_.n_columns}, factors, sums);
  }

  void add_moments(const Lanes* factors, Lanes* sums, Lanes* squares) {
    add_transposed(factors, sums);
    auto entries = Eigen::ArrayXf::Map(values_.data(), row_count_ * matrix_.n_columns);
    entries = entries.square();
    add_transposed(factors, squares);
  }

 private:
  struct Axis {
    Index size;
    Index stride;
  };

  /// This many sums fill half of the registers of AVX2, and share each load of a vector.
  static constexpr int kTileSize = 4;

  [[gnu::flatten]] void add_strided_product(Axis outer, Axis inner, const Lanes* vectors,
                                            Lanes* result) const {
    const auto add_tile = [&]<int kSize>(Index first) {
      std::array<Lanes, kSize> sums;
      sums.fill(Lanes::Zero());
      for (Index k = 0; k < inner.size; ++k) {
        const float* const entries = &values_[(first * outer.stride) + (k * inner.stride)];
        for (int index = 0; index < kSize; ++index)
          sums[index] += entries[index * outer.stride] * vectors[k];
      }
      for (int index = 0; index < kSize; ++index) result[first + index] += sums[index];
    };
    Index first = 0;
    for (; first + kTileSize <= outer.size; first += kTileSize)
      add_tile.operator()<kTileSize>(first);
    for (; first < outer.size; ++first) add_tile.operator()<1>(first);
  }

  const Matrix& matrix_;
  Buffer<float> values_;
  Index row_count_ = 0;
};

}  // namespace swiftmargin::many_labels

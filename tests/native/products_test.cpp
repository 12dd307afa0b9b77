#include "matrix/products.hpp"

#include <Eigen/Core>

#include "base/pack.hpp"
#include "base/random.hpp"
#include "forced_threads.hpp"
#include "matrix/block_products.hpp"
#include "matrix/compensated.hpp"
#include "matrix/gram.hpp"
#include "matrix/statistics.hpp"

namespace swiftmargin {
namespace {

template <class Value, class Column, bool kDense>
struct Storage {
  using Dense = Eigen::Matrix<Value, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  explicit Storage(const Eigen::MatrixXd& source) : dense(source.cast<Value>()) {
    for (Index row = 0; row < dense.rows(); ++row) {
      // In decreasing order, because the products must not rely on sorted indices.
      for (Index column = dense.cols() - 1; column >= 0; --column) {
        if (dense(row, column) == 0) continue;
        values.push_back(dense(row, column));
        columns.push_back(static_cast<Column>(column));
      }
      offsets.push_back(std::ssize(values));
    }
  }

  [[nodiscard]] Matrix get_view() const {
    const Index width = dense.cols();
    if (kDense) return {DenseRows<Value>{dense.data(), width}, dense.rows(), width, dense.size()};
    return {
        CsrRows<Value, Column>{values.data(), columns.data(), offsets.data(), &offsets[1], width},
        dense.rows(), width, offsets.back()};
  }

  Dense dense;
  std::vector<Value> values;
  std::vector<Column> columns;
  std::vector<Index> offsets{0};
};

/// Small integers, so that every product and sum is exact in any order.
Eigen::MatrixXd draw_integers(Index n_rows, Index n_columns, Random& random) {
  Eigen::MatrixXd result(n_rows, n_columns);
  for (double& value : result.reshaped()) value = static_cast<double>(random.draw_index(5) - 2);
  return result;
}

/// The parameter is the number of columns. Its values reach each remainder loop of the kernels.
class ProductsTest : public ForcedThreadsTest, public testing::WithParamInterface<Index> {
 protected:
  static constexpr Index kRowCount = 500;
  static constexpr Index kSelectedCount = 20'000;

  ProductsTest() {
    for (Index& row : rows_) row = random_.draw_index(kRowCount);
    source_.row(0).setZero();
    for (Index k = 0; k < kSelectedCount; ++k) selected_.row(k) = source_.row(rows_[k]);
  }

  void for_each_storage(const std::function<void(const Matrix&)>& action) const {
    const auto run = [&](const Matrix& matrix) {
      SCOPED_TRACE("storage " + std::to_string(matrix.storage.index()));
      action(matrix);
    };
    run(Storage<double, Index, true>(source_).get_view());
    run(Storage<float, Index, true>(source_).get_view());
    run(Storage<double, std::int32_t, false>(source_).get_view());
    run(Storage<float, std::int32_t, false>(source_).get_view());
    run(Storage<double, Index, false>(source_).get_view());
    run(Storage<float, Index, false>(source_).get_view());
  }

  /// Checks that `product(matrix, output)` adds `expected` to an output of `initial_value`.
  void expect_product(const Eigen::VectorXd& expected, double initial_value,
                      const std::function<void(const Matrix&, std::span<double>)>& product) const {
    for_each_storage([&](const Matrix& matrix) {
      Eigen::VectorXd output = Eigen::VectorXd::Constant(expected.size(), initial_value);
      product(matrix, as_span(output));
      EXPECT_EQ((output.array() - initial_value != expected.array()).count(), 0);
    });
    EXPECT_EQ(get_peak_thread_count(ParallelRegion::kLoop), executor_.n_threads());
  }

  Random random_{0};
  Executor executor_{3};
  Eigen::MatrixXd source_ = draw_integers(kRowCount, GetParam(), random_);
  std::vector<Index> rows_ = std::vector<Index>(kSelectedCount);
  Eigen::MatrixXd selected_{kSelectedCount, GetParam()};
  Eigen::VectorXd vector_ = draw_integers(GetParam(), 1, random_);
  Eigen::VectorXd factors_ = draw_integers(kSelectedCount, 1, random_);
};

TEST_P(ProductsTest, Multiply) {
  expect_product(selected_ * vector_, 0.0, [&](const Matrix& matrix, std::span<double> output) {
    multiply(matrix, rows_, vector_.data(), output.data(), executor_);
  });
}

TEST_P(ProductsTest, AddTransposed) {
  expect_product(selected_.transpose() * factors_, 1.0,
                 [&](const Matrix& matrix, std::span<double> output) {
                   add_transposed(matrix, rows_, factors_.data(), output, executor_);
                 });
}

TEST_P(ProductsTest, AddSquares) {
  expect_product(Eigen::MatrixXd(selected_.cwiseAbs2()).transpose() * factors_, 1.0,
                 [&](const Matrix& matrix, std::span<double> output) {
                   add_squares(matrix, rows_, factors_.data(), output, executor_);
                 });
}

TEST_P(ProductsTest, AddGramProduct) {
  const Eigen::VectorXd scaled = factors_.array() * ((selected_ * vector_).array() + 3.0);
  Eigen::VectorXd expected(GetParam() + 1);
  expected << selected_.transpose() * scaled, scaled.sum();
  expect_product(expected, 1.0, [&](const Matrix& matrix, std::span<double> output) {
    add_gram_product(matrix, rows_, factors_.data(), vector_.data(), 3.0, output, executor_);
  });
}

TEST_P(ProductsTest, AddToGram) {
  const Index width = GetParam();
  const Eigen::VectorXd weights = factors_.cwiseAbs2();
  for (const bool is_shifted : {false, true}) {
    Eigen::MatrixXd augmented = Eigen::MatrixXd::Ones(kSelectedCount, width + 1);
    augmented.leftCols(width) = selected_;
    if (is_shifted) augmented.leftCols(width).rowwise() -= vector_.transpose();
    const Eigen::MatrixXd weighted = weights.asDiagonal() * augmented;
    const Eigen::MatrixXd expected = augmented.transpose().lazyProduct(weighted);

    for_each_storage([&](const Matrix& matrix) {
      for (const bool in_float32 : {false, true}) {
        Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(width + 1, width + 1);
        add_to_gram(Dataset(matrix, executor_), rows_, weights.data(),
                    {as_span(vector_).first(is_shifted ? width : 0), in_float32}, gram, executor_);
        const Eigen::MatrixXd error = (gram - expected).triangularView<Eigen::Lower>();
        EXPECT_LE(error.norm(), (in_float32 ? 1e-6 : 1e-14) * expected.norm());
      }
    });
  }
}

TEST_P(ProductsTest, BlockProducts) {
  constexpr Index kCount = 29;
  const Eigen::MatrixXd vectors = draw_integers(kCount, GetParam(), random_);
  const Eigen::MatrixXd factors = draw_integers(kSelectedCount, kCount, random_);
  const Eigen::MatrixXd expected = vectors.lazyProduct(selected_.transpose()).array() + 3.0;
  const Eigen::MatrixXd expected_transposed = selected_.transpose().lazyProduct(factors);
  for_each_storage([&](const Matrix& matrix) {
    if (!matrix.is_dense()) return;
    Eigen::MatrixXd products = Eigen::MatrixXd::Zero(kCount, kSelectedCount);
    multiply_blocks(matrix, rows_, {vectors.data(), kCount}, std::vector(kCount, 3.0), executor_,
                    [&](Index begin, Index end, StridedMatrix<double> block) {
                      for (Index k = begin; k < end; ++k) {
                        std::copy_n(block.get_row(k - begin), kCount, &products(0, k));
                      }
                    });
    EXPECT_TRUE(products == expected);
    EXPECT_TRUE(multiply_transposed_blocks(matrix, rows_, factors, executor_) ==
                expected_transposed);
  });
}

TEST_P(ProductsTest, CompensatedProductsKeepSmallTerms) {
  // Next to 2^80, a float64 sum would lose every small term.
  constexpr double kLarge = 0x1p80;
  std::vector<double> model(vector_.begin(), vector_.end());
  model.push_back(kLarge);
  const Eigen::VectorXd scores = selected_ * vector_;
  const Eigen::VectorXd large_factors = Eigen::VectorXd::Constant(kSelectedCount, kLarge);
  const Eigen::VectorXd column_sums = selected_.colwise().sum();
  const Eigen::VectorXd gradient = selected_.transpose() * factors_;

  for_each_storage([&](const Matrix& matrix) {
    const auto product = multiply_compensated(matrix, rows_, model, executor_);
    for (Index k = 0; k < kSelectedCount; ++k) {
      ASSERT_EQ((product.heads[k] - kLarge) + product.tails[k], scores[k]);
    }
    const auto transposed = multiply_transposed_compensated(matrix, rows_, large_factors.data(),
                                                            factors_.data(), executor_);
    for (Index column = 0; column < GetParam(); ++column) {
      ASSERT_EQ(
          (transposed.heads[column] - (kLarge * column_sums[column])) + transposed.tails[column],
          gradient[column]);
    }
  });
}

TEST_P(ProductsTest, ColumnMoments) {
  Eigen::VectorXd row_weights = factors_.head(kRowCount).cwiseAbs();
  const Eigen::VectorXd weights = row_weights(rows_);
  for_each_storage([&](const Matrix& matrix) {
    // Two partitions, to cover the merge.
    ColumnMoments moments = compute_column_moments(matrix, RowIndices(rows_).first(100),
                                                   as_span(row_weights), executor_);
    moments += compute_column_moments(matrix, RowIndices(rows_).subspan(100), as_span(row_weights),
                                      executor_);
    for (Index column = 0; column < GetParam(); ++column) {
      const double mean = weights.dot(selected_.col(column)) / weights.sum();
      const double deviations =
          (weights.array() * (selected_.col(column).array() - mean).square()).sum();
      EXPECT_NEAR(moments.means[column], mean, 1e-12);
      EXPECT_NEAR(moments.squared_deviations[column], deviations, 1e-11 * deviations);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Widths, ProductsTest, testing::Values(1, 7, 16, 47));

}  // namespace
}  // namespace swiftmargin

#pragma once

#include <vector>

#include "matrix/cholesky.hpp"
#include "streaming/precision_matrix.hpp"

namespace swiftmargin::streaming {

/// D consists of one dense block for all outputs, or of one for each.
class BlockPrecision final : public PrecisionMatrix {
 public:
  /// `prior` is the diagonal of H0, and `curvature` holds each block in turn.
  BlockPrecision(Vector prior, Vector curvature, Index block_size);

  [[nodiscard]] const Vector& get_curvature() const { return curvature_; }

  [[nodiscard]] std::unique_ptr<PrecisionMatrix> clone() const override {
    return std::make_unique<BlockPrecision>(*this);
  }
  [[nodiscard]] Index estimate_update_cost() const override { return 5 + (block_size_ / 16); }
  void add_hessian(const BatchTerm& term, const Executor& executor) override;

  /// If rounding has made H indefinite, it increases the prior.
  void factorize(const Executor& executor) override;

  void add_product(const Vector& vector, Vector& total) const override;
  void solve(const Vector& rhs, Vector& solution) const override;

 private:
  /// Block k covers every `get_block_count()`-th parameter, starting at k.
  [[nodiscard]] Index get_block_count() const { return prior_.size() / block_size_; }
  [[nodiscard]] Eigen::Map<const Eigen::MatrixXd> get_block(Index block) const {
    return {curvature_.data() + (block * block_size_ * block_size_), block_size_, block_size_};
  }
  template <class Model>
  [[nodiscard]] auto select_block(Model& model, Index block) const {
    return Vector::Map(model.data() + block, block_size_, Eigen::InnerStride<>(get_block_count()));
  }

  Vector prior_;
  Vector curvature_;
  Index block_size_;
  std::vector<Cholesky> factors_;
};

}  // namespace swiftmargin::streaming

#include "streaming/block_precision.hpp"

#include <stdexcept>
#include <utility>

namespace swiftmargin::streaming {

BlockPrecision::BlockPrecision(Vector prior, Vector curvature, Index block_size)
    : prior_(std::move(prior)), curvature_(std::move(curvature)), block_size_(block_size) {}

void BlockPrecision::add_hessian(const BatchTerm& term, const Executor& executor) {
  const Index outputs_per_block = term.get_output_count() / get_block_count();
  const auto add_block = [&](const Eigen::MatrixXd& hessian, Index offset) {
    const Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic> stride(outputs_per_block * block_size_,
                                                               outputs_per_block);
    Eigen::MatrixXd::Map(curvature_.data() + offset, hessian.rows(), hessian.cols(), stride) +=
        hessian;
  };
  for (Index block = 0; block < get_block_count(); ++block) {
    const Index offset = block * block_size_ * block_size_;
    for (Index first = 0; first < outputs_per_block; ++first) {
      for (Index second = 0; second <= first; ++second) {
        const auto hessian = term.compute_hessian_block(block + first, block + second, executor);
        add_block(hessian, offset + first + (second * block_size_));
        if (second != first) add_block(hessian, offset + second + (first * block_size_));
      }
    }
  }
}

void BlockPrecision::factorize(const Executor& executor) {
  factors_.resize(get_block_count());
  for (Index block = 0; block < get_block_count(); ++block) {
    for (double jitter = 4e-15;; jitter *= 30.0) {
      executor.check_cancelled();
      Eigen::MatrixXd matrix = get_block(block);
      matrix.diagonal() += select_block(prior_, block);
      if (factors_[block].factorize(std::move(matrix))) break;
      if (jitter > 1.0) {
        throw std::invalid_argument("The precision matrix of partial_fit is indefinite.");
      }
      select_block(prior_, block) +=
          jitter * (get_block(block).diagonal() + select_block(prior_, block));
    }
  }
}

void BlockPrecision::add_product(const Vector& vector, Vector& total) const {
  total += prior_.cwiseProduct(vector);
  for (Index block = 0; block < get_block_count(); ++block) {
    const Vector part = select_block(vector, block);
    for (Index index = 0; index < block_size_; ++index) {
      select_block(total, block)[index] += get_block(block).col(index).dot(part);
    }
  }
}

void BlockPrecision::solve(const Vector& rhs, Vector& solution) const {
  solution.resize(rhs.size());
  for (Index block = 0; block < get_block_count(); ++block) {
    select_block(solution, block) = factors_[block].solve(select_block(rhs, block));
  }
}

}  // namespace swiftmargin::streaming

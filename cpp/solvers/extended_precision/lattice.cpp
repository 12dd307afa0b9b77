#include "solvers/extended_precision/lattice.hpp"

#include <Eigen/Jacobi>
#include <cmath>

namespace swiftmargin::extended_precision {
namespace {

/// The parameter delta of the Lovasz condition.
constexpr double kLovaszFactor = 0.9;

/// Zeroes matrix(row, column) by a Givens rotation with the row `column`.
void eliminate_entry(Eigen::MatrixXd& matrix, Index row, Index column) {
  Eigen::JacobiRotation<double> rotation;
  rotation.makeGivens(matrix(column, column), matrix(row, column));
  matrix.rightCols(matrix.cols() - column).applyOnTheLeft(column, row, rotation.adjoint());
  matrix(row, column) = 0.0;
}

/// Subtracts from column `index` of the triangular `factor` the nearest integer multiple of each
/// earlier column, and the same multiples of the columns of `basis` from `vector`.
void reduce_size(Eigen::MatrixXd& factor, Index index, const Eigen::MatrixXd& basis,
                 Eigen::Ref<Vector> vector) {
  for (Index column = index - 1; column >= 0; --column) {
    const double multiple = std::nearbyint(factor(column, index) / factor(column, column));
    if (multiple == 0.0) continue;
    factor.col(index).head(column + 1) -= multiple * factor.col(column).head(column + 1);
    vector -= multiple * basis.col(column);
  }
}

}  // namespace

Vector find_closest_vector(Eigen::MatrixXd& basis, const Eigen::MatrixXd& images,
                           const Vector& target, const Executor& executor) {
  const Index size = basis.cols();
  Eigen::MatrixXd factor(images.rows(), size + 1);
  factor << images, -target;
  for (Index column = 0; column < size; ++column) {
    for (Index row = column + 1; row < factor.rows(); ++row) eliminate_entry(factor, row, column);
  }
  for (Index index = 1; index < size;) {
    reduce_size(factor, index, basis, basis.col(index));
    if (factor.col(index).segment<2>(index - 1).squaredNorm() <
        kLovaszFactor * std::pow(factor(index - 1, index - 1), 2)) {
      executor.check_cancelled();
      factor.col(index).swap(factor.col(index - 1));
      basis.col(index).swap(basis.col(index - 1));
      eliminate_entry(factor, index, index - 1);
      index = std::max<Index>(index - 1, 1);
    } else {
      ++index;
    }
  }
  Vector closest = Vector::Zero(basis.rows());
  reduce_size(factor, size, basis, closest);
  return closest;
}

}  // namespace swiftmargin::extended_precision

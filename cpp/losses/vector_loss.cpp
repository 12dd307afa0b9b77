#include "losses/vector_loss.hpp"

namespace swiftmargin {

[[gnu::flatten]] void VectorLoss::convert_to_dual(Output q, Index y) {
  const double other_sum = sum_other_entries(q, y);
  q = -q;
  q[y] = other_sum;
}

[[gnu::flatten]] void VectorLoss::apply_hessian(Input p, Index y, Output vector) {
  // Constant vectors are in the null space. Subtracting vector[y] avoids cancellation if p_y ~ 1.
  const double reference = vector[y];
  const double mean = (p * (vector - reference)).sum();
  vector = p * ((vector - reference) - mean);
}

}  // namespace swiftmargin

#pragma once

#include "problem/line_search.hpp"
#include "problem/multiclass/problem.hpp"

namespace swiftmargin::multiclass {

/// Sums over rows at the current scores and duals, weighted by cost.
struct LossSums {
  double loss = 0.0;
  double fenchel_young_gap = 0.0;
  double dual_magnitude = 0.0;  ///< The sum of t_y, under an envelope.
  EnvelopeSums envelope{};      ///< Without an envelope, its loss is `loss`.

  LossSums& operator+=(const LossSums& other) {
    loss += other.loss;
    fenchel_young_gap += other.fenchel_young_gap;
    dual_magnitude += other.dual_magnitude;
    envelope += other.envelope;
    return *this;
  }
};

/// The sums over rows that a certificate needs, weighted by cost.
struct CertificateSums {
  GapSums gap;

  /// For each class: the sum of |t_k|; then over the class's rows, the sums of ||(x, 1)||, of
  /// ||t||_1 ||(x, 1)|| and of s_y - min s.
  enum Column : std::uint8_t { kDualMagnitudes, kNorms, kDualNorms, kScoreRanges, kColumnCount };
  Eigen::ArrayXXd by_class;

  CertificateSums& operator+=(const CertificateSums& other) {
    gap += other.gap;
    by_class += other.by_class;
    return *this;
  }
};

/// Asks for Gram matrices of the rows (x - shift, 1), each estimated from a sample of the rows.
struct BlockRequest {
  /// If true, one for each k > l with row weights c p_k p_l, in row-major order. Otherwise one for
  /// each class with weights c p_k (1 - p_k).
  bool is_coupled = false;
  double sample_fraction = 1.0;
  Vector shift{};  ///< May be empty.
};

/// The sum over rows, local or on a cluster, at the scores of a current model. The dual of row i is
/// theta_i = c_i (e_y - q_i) for probabilities q_i.
class DataTerm {
 public:
  virtual ~DataTerm() = default;

  [[nodiscard]] virtual const Problem& problem() const = 0;
  [[nodiscard]] virtual double get_row_count() const = 0;

  virtual void set_model(VectorView model, Precision precision, const Executor& executor) = 0;

  /// Solves for the free intercepts of `model`, the current one. Requires a smooth loss.
  virtual void optimize_intercepts(MutableVectorView model, const Executor& executor) = 0;

  /// Moves the scores along `direction`, by the line search of problem/line_search.hpp.
  virtual LineSearchResult move_along(const Vector& direction, const LineDerivatives& penalty,
                                      double objective, const Executor& executor) = 0;

  /// Sets the probabilities from the scores. The remaining methods use them.
  virtual LossSums update_probabilities(const Executor& executor) = 0;

  /// total -= the sum of theta_i (x_i, 1)'
  virtual void add_gradient(MutableVectorView total, const Executor& executor) const = 0;

  /// total += the Hessian times `vector`
  virtual void add_hessian_product(const Vector& vector, Vector& total,
                                   const Executor& executor) const = 0;

  /// The sum of D_i (x_i, 1)', or of D_i (x_i^2, 1)', where D_i is the diagonal of a row's Hessian.
  [[nodiscard]] virtual Vector sum_column_curvatures(bool squares_entries,
                                                     const Executor& executor) const = 0;

  [[nodiscard]] virtual std::vector<Eigen::MatrixXd> estimate_hessian_blocks(
      const BlockRequest& request, const Executor& executor) const = 0;

  /// Requires that the scores are from `set_model` and `optimize_intercepts` alone.
  [[nodiscard]] virtual CertificateSums sum_certificate_terms(const Executor& executor) const = 0;

  /// The fraction of the rows, and of a pass's work, that a product with the Hessian takes.
  [[nodiscard]] virtual double get_hessian_fraction() const { return 1.0; }
};

/// p (1 - p), with a floor where that would round to 0.
template <class Values>
[[nodiscard]] auto compute_variance(const Values& p) {
  return p * ((1.0 + (2.0 * kUnitRoundoff)) - p);
}

}  // namespace swiftmargin::multiclass

#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "problem/constant_model.hpp"
#include "problem/data_term.hpp"

// The duality gap that every solver reports. For a feasible theta, with v = X' theta,
//
//     P(w, b) - D(theta) = sum of c_i (l(s_i) + l*(-t_i) + t_i s_i)
//                          + ||h w - v||^2 / 2 + (p b - sum of theta)^2 / (2 p),
//
// where p is the intercept's penalty and the norm is the penalty's dual norm. Each term is a
// Fenchel-Young gap, and their sum bounds P(w, b) - min P. With a free intercept the last term is
// absent, and theta is feasible only if it sums to zero.
//
// With an L1 term, the last two terms become the sum of R_j(w_j) + R_j*(v_j) - w_j v_j over the
// columns and a penalized intercept, and theta is scaled down until that sum is finite and small.
namespace swiftmargin {

/// With a free intercept, scales down the positive or the negative duals, whichever have the larger
/// sum, so that all duals sum to zero. Each dual stays feasible.
[[nodiscard]] DualScaling compute_dual_scaling(const DualSums& duals, const Intercept& intercept);

/// Bounds gap / objective, where both are float64 sums of `term_count` terms, and the terms of the
/// objective have a total error of at most `objective_error`.
[[nodiscard]] double bound_relative_gap(double gap, double objective, double objective_error,
                                        double term_count);

/// What the gap needs beside the data term's cached scores and duals.
struct PrimalDualPair {
  double weight_norm = 0.0;
  double intercept = 0.0;
  DualSums duals;
  double distance = 0.0;  ///< ||h w - v|| for the scaled duals with v in float64, or a bound.

  /// With an L1 term these replace `distance`: the pairs, for the same v, of every column with a
  /// non-zero weight or a product above kListedProductRatio * l1_ratio. Their errors are ignored.
  std::span<const ColumnPair> columns{};
};

inline constexpr double kListedProductRatio = 0.5;

/// The quality of the model (weight_scale * w, intercept), which is the one to return.
struct Certificate {
  double objective = std::numeric_limits<double>::infinity();
  double relative_gap = std::numeric_limits<double>::infinity();
  double weight_scale = 1.0;
  double intercept = 0.0;

  /// The absolute gap without the bound on its rounding error, and the rows' part of that.
  double computed_gap = std::numeric_limits<double>::infinity();
  double row_gap = std::numeric_limits<double>::infinity();

  bool meets_target = false;  ///< Whether `computed_gap` is within DualityGap::compute_target.
};

/// Estimates and certifies the gap of one problem.
///
/// A certified relative gap is an upper bound: a bound on the rounding error of every operation is
/// added to it. Certifying also solves for a free intercept, rescales a separating model onto its
/// margin, and substitutes the constant model if that is no worse.
class DualityGap {
 public:
  /// Approximates H^-1 residual, where H is the Hessian of P at the data term's curvatures.
  /// With an L1 term, H is restricted to the non-zero weights and the intercept.
  using HessianSolver = std::function<Vector(const Vector& residual)>;

  DualityGap(const ProblemSummary& problem, double tol);

  [[nodiscard]] double get_tol() const { return tol_; }

  /// The absolute gap at which to stop. A gap within tol of the objective is not sufficient: under
  /// a strong penalty w = 0 has one. So it must also be small against the improvement on w = 0.
  [[nodiscard]] double compute_target(double objective) const;

  /// Whether the certificate ends the fit.
  [[nodiscard]] bool is_sufficient(const Certificate& certificate) const {
    return certificate.meets_target && certificate.relative_gap <= tol_;
  }

  /// Whether the certificate misses tol with an error bound that is a substantial part of tol.
  [[nodiscard]] bool is_limited_by_rounding(const Certificate& certificate) const;

  /// Whether rescaling a model with that smallest y_i s_i would remove its loss at a cost within
  /// tol.
  [[nodiscard]] bool is_near_margin(double min_margin) const {
    return min_margin > 1.0 - (0.5 * tol_) && find_margin_scale(min_margin) > 1.0;
  }

  /// The gap of the pair as it is, from sums that the caller has, without rounding error.
  /// Requires l1_ratio = 0.
  [[nodiscard]] Certificate estimate(const GapSums& rows, const PrimalDualPair& pair) const;

  /// The same from the data term, after rescaling onto the margin if that helps.
  [[nodiscard]] Certificate estimate(DataTerm& term, const PrimalDualPair& pair,
                                     const Executor& executor) const;

  /// Certifies with float64 error bounds. Reads no entry of X.
  [[nodiscard]] Certificate certify(DataTerm& term, const PrimalDualPair& pair,
                                    const Executor& executor) const;

  /// Certifies in double-double arithmetic, for when float64 bounds are too weak. It overwrites
  /// the term's scores, and adds the passes that it takes to `passes`.
  ///
  /// In a column of large values, no float64 theta brings v near h w. Given `solve`, the duals are
  /// refined iteratively toward those of the model after a Newton step, which do.
  [[nodiscard]] Certificate certify_compensated(DataTerm& term, Vector model,
                                                const HessianSolver& solve, double& passes,
                                                const Executor& executor) const;

  /// Certifies `model` as it is, from its rows' sums and the sum of theta_i (x_i, 1) for feasible
  /// duals. Requires l1_ratio = 0.
  [[nodiscard]] Certificate certify_sums(const Vector& model, const GapSums& rows,
                                         const CompensatedVector& product) const;

 private:
  /// The penalty's terms of the gap, each with a bound on its error.
  struct PenaltyTerms {
    double weight_norm = 0.0;
    double distance = 0.0;
    double distance_error = 0.0;
    double dual_sum = 0.0;
    double dual_sum_error = 0.0;

    /// The fraction by which one sign may need scaling down for feasibility.
    double imbalance = 0.0;

    // With an L1 term.
    std::vector<ColumnPair> columns{};  ///< All whose term of the gap may be positive.
    double dual_scale = 1.0;            ///< A further factor on all duals.
  };

  /// A model (query.scale * w, intercept), with its rows' sums.
  struct Candidate {
    GapQuery query;
    double intercept = 0.0;
    GapSums rows;
  };

  [[nodiscard]] Certificate combine_terms(const Candidate& candidate,
                                          const PenaltyTerms& terms) const;
  [[nodiscard]] PenaltyTerms compute_penalty_terms(const PrimalDualPair& pair,
                                                   bool with_errors) const;
  [[nodiscard]] PenaltyTerms compute_compensated_terms(const Vector& model,
                                                       const CompensatedVector& product) const;

  /// The L1 counterpart of the distance terms, for the model (weight_scale * w, intercept).
  [[nodiscard]] double sum_column_gaps(const PenaltyTerms& terms, double weight_scale,
                                       double intercept, bool with_errors) const;

  /// Sets `terms.dual_scale`.
  void select_dual_scale(PenaltyTerms& terms, double intercept) const;

  /// The factors on the duals of each sign: for a free intercept, and then for an L1 term.
  [[nodiscard]] DualScaling get_scaling(const DualSums& duals, const PenaltyTerms& terms) const;

  /// Evaluates the model after solving for its intercept.
  [[nodiscard]] Candidate optimize_intercept(DataTerm& term, double intercept,
                                             const DualScaling& scaling,
                                             const Executor& executor) const;

  /// The factor that moves every row just beyond the margin, or 1 if none is worth trying.
  [[nodiscard]] double find_margin_scale(double min_margin) const;

  /// The better of `candidate` and its multiple on the margin.
  [[nodiscard]] Certificate try_rescaling(DataTerm& term, const Candidate& candidate,
                                          const PenaltyTerms& terms,
                                          const Executor& executor) const;

  /// Replaces a model that differs from the constant one by noise only.
  [[nodiscard]] Certificate try_constant_model(DataTerm& term, const Certificate& certificate,
                                               const DualScaling& scaling,
                                               const PenaltyTerms& terms,
                                               const Executor& executor) const;

  ProblemSummary problem_;
  double tol_;
  double noise_improvement_;  ///< Estimated improvement over w = 0 from fitting pure noise.
};

}  // namespace swiftmargin

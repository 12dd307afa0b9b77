#pragma once

#include "problem/duality_gap.hpp"
#include "problem/multiclass/local_data_term.hpp"

// The gap of problem/duality_gap.hpp, with a vector of duals for each row.
//
// With free intercepts, duals are feasible only if their sum r is zero. The solvers balance them to
// rounding error, and the bound includes the imbalance. Let class k have total cost C_k and mean
// row m_k. By Jensen's inequality, no mean score of its rows at the optimum exceeds their own by
// more than P / C_k. That bounds r . (b* - b): each class adds sqrt(2) |r_k| ||m_k|| to the
// distance, and |r_k| (P / C_k + its rows' mean of s_y - min s) to the gap.
namespace swiftmargin::multiclass {

/// Certifies `model` with float64 error bounds. `residual` is the gradient of the penalty's L2 term
/// minus the sum of theta_i (x_i, 1)', for the duals that gave `sums`.
[[nodiscard]] Certificate certify(const DualityGap& gap, const Problem& problem, VectorView model,
                                  const CertificateSums& sums, VectorView residual);

/// The same for the duals of `q`, after balancing them. `term` holds the scores from `set_model`,
/// and `workspace` has the size of a model. It takes one pass.
[[nodiscard]] Certificate certify_duals(const DualityGap& gap, const LocalDataTerm& term,
                                        VectorView model, const RowValues& q,
                                        const MutableVectorView& workspace,
                                        const Executor& executor);

/// Certifies in double-double arithmetic, and refines the duals of the term's probabilities as
/// DualityGap::certify_compensated does if given `solve`. Adds the passes that it takes to
/// `passes`.
[[nodiscard]] Certificate certify_compensated(const DualityGap& gap, const LocalDataTerm& term,
                                              const Vector& model,
                                              const DualityGap::HessianSolver& solve,
                                              double& passes, const Executor& executor);

}  // namespace swiftmargin::multiclass

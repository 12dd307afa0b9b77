#pragma once

#include <algorithm>
#include <limits>

// Reductions over rows. Each combines across chunks and partitions with +=.
namespace swiftmargin {

/// What is known of a problem's rows before solving it. Row norms are the penalty's dual norm.
struct DataSummary {
  double row_count = 0.0;
  double entry_count = 0.0;
  double total_cost = 0.0;
  double weighted_target_sum = 0.0;
  double weighted_squared_norm_sum = 0.0;
  double min_target = std::numeric_limits<double>::infinity();
  double max_target = -std::numeric_limits<double>::infinity();
  double pass_work = 0.0;  ///< The cost of one product with all rows.
  double gram_work = 0.0;  ///< The cost of the Gram matrix of all rows.

  DataSummary& operator+=(const DataSummary& other) {
    row_count += other.row_count;
    entry_count += other.entry_count;
    total_cost += other.total_cost;
    weighted_target_sum += other.weighted_target_sum;
    weighted_squared_norm_sum += other.weighted_squared_norm_sum;
    min_target = std::min(min_target, other.min_target);
    max_target = std::max(max_target, other.max_target);
    pass_work += other.pass_work;
    gram_work += other.gram_work;
    return *this;
  }
};

/// Sums of |theta_i| and |theta_i| ||x_i||, by the sign of theta_i.
struct DualSums {
  double positive = 0.0;
  double negative = 0.0;
  double positive_norm = 0.0;
  double negative_norm = 0.0;

  DualSums& operator+=(const DualSums& other) {
    positive += other.positive;
    negative += other.negative;
    positive_norm += other.positive_norm;
    negative_norm += other.negative_norm;
    return *this;
  }
};

/// Sums of the curvatures D_i = c_i l''(s_i).
struct CurvatureSums {
  double total = 0.0;
  double trace = 0.0;              ///< The sum of D_i ||x_i||^2.
  double hessian_row_count = 0.0;  ///< Rows with D_i > 0.

  CurvatureSums& operator+=(const CurvatureSums& other) {
    total += other.total;
    trace += other.trace;
    hessian_row_count += other.hessian_row_count;
    return *this;
  }
};

/// The state of an augmented Lagrangian subproblem; see Envelope.
struct EnvelopeSums {
  double loss = 0.0;  ///< The smoothed loss, within a factor of 2.
  double constraint_residual =
      0.0;  ///< The sum of |theta_i| times the distance to the proximal point.

  EnvelopeSums& operator+=(const EnvelopeSums& other) {
    loss += other.loss;
    constraint_residual += other.constraint_residual;
    return *this;
  }
};

/// The rows' terms of the objective and of the duality gap.
struct GapSums {
  double loss = 0.0;
  double fenchel_young_gap = 0.0;
  double rounding_error = 0.0;  ///< Bounds the error of each of the two, apart from summation.
  /// The minimum of y_i s_i; exact only if positive.
  double min_margin = std::numeric_limits<double>::infinity();

  GapSums& operator+=(const GapSums& other) {
    loss += other.loss;
    fenchel_young_gap += other.fenchel_young_gap;
    rounding_error += other.rounding_error;
    min_margin = std::min(min_margin, other.min_margin);
    return *this;
  }
};

/// The derivatives of the summed loss along a line.
struct LineDerivatives {
  double first = 0.0;
  double second = 0.0;
  double magnitude = 0.0;  ///< The sum of the magnitudes of the terms of `first`.

  LineDerivatives& operator+=(const LineDerivatives& other) {
    first += other.first;
    second += other.second;
    magnitude += other.magnitude;
    return *this;
  }
};

}  // namespace swiftmargin

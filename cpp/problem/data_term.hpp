#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "matrix/compensated.hpp"
#include "parallel/executor.hpp"
#include "problem/sums.hpp"

namespace swiftmargin {

/// A model (the weights, then the intercept), a gradient or a direction.
using Vector = Eigen::VectorXd;

inline std::span<const double> as_span(const Vector& vector) {
  return {vector.data(), static_cast<std::size_t>(vector.size())};
}

enum class Precision : std::uint8_t { kFloat64, kCompensated };

/// Replaces each row's loss by its Moreau envelope at a shifted score, with smoothing
/// q_i = max(min_smoothing, c_i / max_curvature). Minimizing that is a proximal-point step on the
/// dual from its current value: an iteration of the augmented Lagrangian method.
struct Envelope {
  double min_smoothing = 0.0;
  double max_curvature = std::numeric_limits<double>::infinity();
  double interior_margin = 0.0;  ///< How far inside the zero-loss region support rows should end.
  bool is_centered = false;      ///< Whether to center on the current duals, rather than on 0.
};

/// Factors on the positive and on the negative duals.
struct DualScaling {
  double positive = 1.0;
  double negative = 1.0;
};

/// Asks for GapSums at the scores scale * s_i + offset and the scaled duals.
struct GapQuery {
  double scale = 1.0;
  double offset = 0.0;
  DualScaling dual_scaling{};
  bool bounds_rounding_error = false;
};

/// X' theta, split by the sign of theta so that scaling either part needs no second pass.
struct DualProduct {
  Vector signed_parts;  ///< The product of the positive duals, then that of the negative ones.
  DualSums duals;
  CurvatureSums curvatures;
  EnvelopeSums envelope;
  double rows_read = 0.0;
};

struct GramRequest {
  Vector shift;  ///< See GramOptions.
  bool needs_float64 = false;
  bool needs_current_curvatures = false;  ///< Otherwise each may be out of date by 25%.
};

struct GramResult {
  const Eigen::MatrixXd* gram = nullptr;  ///< Valid until the next request.
  bool has_changed = true;
  bool is_float32 = false;
  double rows_read = 0.0;
};

/// The sums of D_i x_i and of D_i x_i^2, entry by entry.
struct ColumnCurvatures {
  Vector sums;
  Vector squares;
};

/// The data term sum of c_i l(x_i . w + b, y_i) of one problem: the solvers' interface to it.
///
/// It caches a score s_i, a dual theta_i and a curvature D_i for each row. Every result is a sum
/// over rows, so the rows may be on this machine or partitioned across a cluster.
class DataTerm {
 public:
  virtual ~DataTerm() = default;

  [[nodiscard]] virtual const DataSummary& get_summary() const = 0;

  /// The number of step sizes that one call evaluates at about the cost of one.
  [[nodiscard]] virtual Index get_batch_size() const { return 1; }

  /// Recomputes the scores.
  virtual void set_model(const Vector& model, Precision precision, const Executor& executor) = 0;

  /// Computes the change of each score along `direction`, for the next two functions.
  virtual void set_direction(const Vector& direction, const Executor& executor) = 0;
  [[nodiscard]] virtual std::vector<LineDerivatives> differentiate_along_direction(
      std::span<const double> step_sizes, const Executor& executor) = 0;
  virtual void apply_step(double step_size, const Executor& executor) = 0;

  /// The derivatives in the intercept after each of `shifts`. This ignores the envelope.
  [[nodiscard]] virtual std::vector<LineDerivatives> differentiate_intercept(
      std::span<const double> shifts, const Executor& executor) = 0;

  virtual void set_envelope(const Envelope& envelope, const Executor& executor) = 0;

  /// Sets theta_i = -c_i l'(s_i) and D_i = c_i l''(s_i), of the envelope if there is one.
  [[nodiscard]] virtual DualProduct update_duals(const Executor& executor) = 0;

  /// theta_i -= D_i (x_i, 1) . direction in double-double arithmetic, clipped to be feasible.
  virtual void correct_duals(const Vector& direction, const Executor& executor) = 0;

  /// The sum of theta_i (x_i, 1).
  [[nodiscard]] virtual CompensatedVector multiply_duals_compensated(const Executor& executor) = 0;

  /// This ignores the envelope.
  [[nodiscard]] virtual GapSums sum_gap_terms(const GapQuery& query, const Executor& executor) = 0;

  /// The lower triangle of the sum of D_i (x_i - shift, 1) (x_i - shift, 1)'.
  [[nodiscard]] virtual GramResult compute_gram(const GramRequest& request,
                                                const Executor& executor) = 0;

  /// total += sum of D_i (x_i, 1) (x_i, 1)' vector
  virtual void add_hessian_product(const Vector& vector, Vector& total,
                                   const Executor& executor) = 0;

  [[nodiscard]] virtual ColumnCurvatures sum_column_curvatures(const Executor& executor) = 0;

  // The rest save work where rows are cheap to access. By default they return nothing.

  /// Whether `sample_hessian_rows` is available.
  [[nodiscard]] virtual bool can_sample_hessian() const { return false; }

  /// sqrt(D_i / h_j) (x_i, 1) for `count` random rows with D_i > 0, in row-major order. h_j is
  /// the penalty's weight of column j.
  [[nodiscard]] virtual Buffer<float> sample_hessian_rows(Index /*count*/,
                                                          const Executor& /*executor*/) {
    return {};
  }

  /// About `count` random rows, whose costs add up to `cost_fraction` of the total.
  [[nodiscard]] virtual std::unique_ptr<DataTerm> sample_rows(Index /*count*/,
                                                              double /*cost_fraction*/) const {
    return nullptr;
  }

  /// The rows with a non-zero loss, about as many nearest the margin, and `extra_count` more.
  /// Null if that would be most rows.
  [[nodiscard]] virtual std::unique_ptr<DataTerm> select_working_set(Index /*extra_count*/) const {
    return nullptr;
  }
};

}  // namespace swiftmargin

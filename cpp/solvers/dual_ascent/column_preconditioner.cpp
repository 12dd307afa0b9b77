#include "solvers/dual_ascent/column_preconditioner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/pack.hpp"
#include "base/random.hpp"
#include "losses/registry.hpp"
#include "matrix/cholesky.hpp"
#include "matrix/column_split.hpp"
#include "matrix/products.hpp"
#include "matrix/row_stream.hpp"
#include "problem/conditioning.hpp"

namespace swiftmargin::dual_ascent {
namespace {

constexpr Index kMaxDominantColumns = 32;
constexpr Index kSampleSize = 64;

/// A column dominates if its mean square exceeds the rest of a mean row's by this factor.
constexpr double kDominanceRatio = 4.0;
constexpr double kMinDominantFrequency = 0.01;

/// The fraction by which the whitened features increase a mean coordinate's curvature.
constexpr double kFeatureCurvature = 0.1;

/// A column's sum of squares is capped at a multiple of a mean coordinate's curvature. With a lower
/// cap, the proximal-point iteration becomes the bottleneck. It does so sooner if other causes
/// call for momentum, since the centers do not move during a cycle.
double choose_cap_ratio(bool has_frequent_columns) { return has_frequent_columns ? 6.0 : 32.0; }

/// The factor by which the diagonal term must reduce the curvature, to offset slower steps.
constexpr double kMinCurvatureReduction = 1.5;

/// The sum of the most entries of `squares`, up to `max_count`, that each dominate the rest of
/// `norm`, and at least the largest entry. Reorders them.
double sum_dominant_squares(std::span<double> squares, double norm, Index max_count) {
  std::ranges::sort(squares, std::greater{});
  double sum = 0.0;
  double dominant_sum = 0.0;
  for (Index index = 0; index < std::ssize(squares); ++index) {
    sum += squares[index];
    if (index == 0 || (index < max_count && squares[index] > kDominanceRatio * (norm - sum)))
      dominant_sum = sum;
  }
  return dominant_sum;
}

/// Each column's scale times the sum over `rows` of factors[k] x_k^2.
Vector sum_squares(const ProblemSet& problems, RowIndices rows, std::span<const double> factors,
                   std::span<const double> scales, const Executor& executor) {
  Vector squares = Vector::Zero(problems.matrix().n_columns);
  add_squares(problems.matrix(), rows, factors.data(), as_span(squares), executor);
  if (!scales.empty()) squares.array() *= Eigen::ArrayXd::Map(scales.data(), squares.size());
  return squares;
}

/// A typical coordinate's curvature without `columns`, from a sample of the rows.
double estimate_remaining_curvature(const ProblemSet& problems, std::span<const Index> columns) {
  const auto scales = problems.inverse_column_weights();
  Random random(0);
  std::vector<double> norms(kSampleSize, estimate_conjugate_curvature(problems));
  problems.matrix().visit([&](const auto& view) {
    for (double& norm : norms) {
      const auto row = view.row(problems.rows()[random.draw_index(std::ssize(problems.rows()))]);
      for (Index entry = 0; entry < row.size; ++entry) {
        if (std::ranges::find(columns, row.column(entry)) != columns.end()) continue;
        norm += (scales.empty() ? 1.0 : scales[row.column(entry)]) * row.values[entry] *
                row.values[entry];
      }
    }
  });
  return compute_typical_value(norms);
}

}  // namespace

double compute_typical_value(std::span<double> values) {
  const double mean =
      std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  const auto median = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, median);
  return *median > 0.0 ? std::min(mean, 2.0 * *median) : mean;
}

bool may_have_dominant_columns(const ProblemSet& problems) {
  const auto scales = problems.inverse_column_weights();
  Random random(0);
  std::vector<double> squares;
  double largest_sum = 0.0;
  double total = 0.0;
  problems.matrix().visit([&](const auto& view) {
    for (Index count = 0; count < std::min(kSampleSize, std::ssize(problems.rows())); ++count) {
      const Index index = problems.rows()[random.draw_index(std::ssize(problems.rows()))];
      const auto row = view.row(index);
      const double norm = problems.squared_norms()[index] + estimate_conjugate_curvature(problems);
      squares.clear();
      for (Index entry = 0; entry < row.size; ++entry) {
        const double value = row.values[entry];
        const double square = value * value * (scales.empty() ? 1.0 : scales[row.column(entry)]);
        if (2.0 * kMaxDominantColumns * square > norm) squares.push_back(square);
      }
      largest_sum += sum_dominant_squares(squares, norm, row.size / 2);
      total += norm;
    }
  });
  return 2.0 * largest_sum > total;
}

Eigen::MatrixXd extract_columns(const ProblemSet& problems, std::span<const Index> columns,
                                const Executor& executor) {
  Eigen::MatrixXd values = Eigen::MatrixXd::Zero(std::ssize(columns), problems.data().n_rows());
  // Each column's 1-based position in `columns`, or 0.
  std::vector<std::uint8_t> positions(problems.matrix().n_columns);
  for (Index index = 0; index < std::ssize(columns); ++index) {
    if (columns[index] >= 0) positions[columns[index]] = static_cast<std::uint8_t>(index + 1);
  }
  for_each_row(problems.matrix(), problems.rows(), executor, [&](const auto& stream) {
    const auto row = stream.row();
    for (Index entry = 0; entry < row.size; ++entry) {
      if (const Index position = positions[row.column(entry)]; position > 0)
        values(position - 1, stream.index()) = row.values[entry];
    }
  });
  return values;
}

double compute_refinement_curvature(const Loss& loss, double dual, double target, double cost,
                                    double typical_squared_norm) {
  const double conjugate_curvature = visit_loss(loss, [&](const auto& function) {
    return function.compute_conjugate_curvature(Pack<1>(dual), Pack<1>(target))[0];
  });
  return 1.0 / (typical_squared_norm + (conjugate_curvature / cost));
}

double DominantColumns::select_columns(const Vector& squares, const Loss& loss,
                                       const DataSummary& data) {
  columns.resize(squares.size());
  std::iota(columns.begin(), columns.end(), Index{0});
  // A minority of the columns, and few enough for the rows to determine their weights.
  Index count =
      std::min({kMaxDominantColumns, squares.size() / 4, static_cast<Index>(data.row_count) / 4});
  std::ranges::partial_sort(columns, columns.begin() + count, std::greater{},
                            [&](Index column) { return squares[column]; });
  double curvature = estimate_conjugate_curvature(loss, data);
  for (Index index = count; index < squares.size(); ++index) curvature += squares[columns[index]];
  for (; count > 0 && squares[columns[count - 1]] <= kDominanceRatio * curvature; --count) {
    curvature += squares[columns[count - 1]];
  }
  columns.resize(count);
  return curvature;
}

bool DominantColumns::factorize_metric(Eigen::MatrixXd metric, const Penalty& penalty) {
  Eigen::MatrixXd root = Eigen::MatrixXd::Zero(size(), size());
  for (Index index = 0; index < size(); ++index) {
    const double weight = penalty.get_column_weight(columns[index]);
    metric(index, index) = ((1.0 + 1e-13) * metric(index, index)) + weight;
    root(index, index) = std::sqrt(weight);
  }
  if (!factorize_in_place(metric)) return false;
  factor = metric.triangularView<Eigen::Lower>();
  solve_lower_for_columns(factor, root);
  whitened_penalty = root.lazyProduct(root.transpose());
  return true;
}

std::optional<DominantColumns> DominantColumns::find(const ProblemSet& problems,
                                                     const Executor& executor) {
  if (!may_have_dominant_columns(problems)) return std::nullopt;
  const DataSummary& data = problems.get_shared_summary();
  const Vector squares = sum_squares(
      problems, problems.rows(), std::vector<double>(problems.rows().size(), 1.0 / data.row_count),
      problems.inverse_column_weights(), executor);
  DominantColumns result;
  std::vector<Index>& columns = result.columns;
  const double curvature = result.select_columns(squares, problems.loss(), data);
  Index count = result.size();
  if (count == 0) return std::nullopt;

  const Eigen::MatrixXd values = extract_columns(problems, columns, executor);
  // The weight of a column that is large in a few rows only may be set by its penalty, and the
  // proximal term would slow that down.
  std::vector<Index> kept;
  for (Index index = 0; index < count; ++index) {
    const double threshold = curvature * problems.penalty().get_column_weight(columns[index]);
    const auto large_count =
        static_cast<double>((values.row(index).array().square() > threshold).count());
    if (large_count >= kMinDominantFrequency * data.row_count) kept.push_back(index);
  }
  if (kept.empty()) return std::nullopt;
  count = std::ssize(kept);
  for (Index index = 0; index < count; ++index) columns[index] = columns[kept[index]];
  columns.resize(count);
  columns.shrink_to_fit();

  Eigen::MatrixXd& features = result.features = values(kept, Eigen::seqN(0, values.cols()));
  result.means = Vector::Zero(count);
  if (problems.penalty().intercept.is_free()) {
    result.means = features.rowwise().sum() / data.row_count;
    for (const Index row : problems.rows()) features.col(row) -= result.means;
  }
  // As for the intercept, small duals need a larger step to move these weights.
  const double feature_curvature =
      std::max(kFeatureCurvature * estimate_remaining_curvature(problems, columns) /
                   static_cast<double>(count),
               10.0 / data.total_cost);
  if (!result.factorize_metric(
          features.lazyProduct(features.transpose()) / (data.row_count * feature_curvature),
          problems.penalty())) {
    return std::nullopt;
  }
  solve_lower_for_columns(result.factor, features);
  return result;
}

Vector DominantColumns::to_weights(const Vector& coordinates) const {
  Vector weights = coordinates;
  solve_lower_transposed(factor, weights);
  return weights;
}

Vector DominantColumns::to_coordinates(const Vector& weights) const {
  return factor.transpose().lazyProduct(weights);
}

Eigen::MatrixXd DominantColumns::sum_hessian(RowIndices rows,
                                             const Eigen::ArrayXd& curvatures) const {
  Eigen::MatrixXd hessian = Eigen::MatrixXd::Zero(size() + 1, size() + 1);
  Vector row = Vector::Ones(size() + 1);
  for (Index position = 0; position < std::ssize(rows); ++position) {
    row.head(size()) = features.col(rows[position]);
    hessian.noalias() += curvatures[position] * row * row.transpose();
  }
  return hessian;
}

Vector DominantColumns::solve_hessian(Eigen::MatrixXd hessian, const Intercept& intercept,
                                      const Vector& residual) const {
  const Index last = residual.size() - 1;
  if (!intercept.is_fitted) {
    hessian.row(size()).setZero();
    hessian.col(size()).setZero();
  }
  hessian.topLeftCorner(size(), size()) += whitened_penalty;
  hessian(size(), size()) += intercept.is_fitted ? intercept.penalty : 1.0;
  hessian.diagonal() *= 1.0 + 1e-13;
  Vector rhs(size() + 1);
  rhs << residual(columns) - (residual[last] * means), residual[last];
  solve_lower(factor, rhs.head(size()));
  Cholesky cholesky;
  cholesky.factorize(std::move(hessian));
  const Vector solution = cholesky.solve(std::move(rhs));
  const Vector weights = to_weights(solution.head(size()));
  Vector result = Vector::Zero(last + 1);
  result(columns) = weights;
  result[last] = solution[size()] - means.dot(weights);
  return result;
}

bool has_frequent_columns(const ProblemSet& problems) {
  constexpr double kMinCosine = 0.1;
  const DataSummary& data = problems.get_shared_summary();
  // On tall data the null space of X' limits the epochs. The estimate reads 200 rows, which may
  // cost no more than a pass.
  const bool is_tall = data.row_count > 2.0 * static_cast<double>(problems.matrix().n_columns);
  if (problems.matrix().is_dense() || is_tall || data.row_count < 200.0) return false;
  const double squared_norm = data.weighted_squared_norm_sum / data.total_cost;
  const double data_fraction =
      squared_norm / (squared_norm + estimate_conjugate_curvature(problems));
  return data_fraction > kMinCosine &&
         data_fraction * estimate_row_cosine(problems.data(), problems.rows()) > kMinCosine;
}

std::optional<DiagonalProximalTerm> DiagonalProximalTerm::find(
    const ProblemSet& problems, RowIndices rows, std::span<const double> squared_norms,
    std::span<const double> column_scales, bool has_frequent_columns, const Executor& executor) {
  // Coordinate steps are invariant to a row's scale, so each row is normalized to unit curvature.
  const double row_conjugate_curvature = estimate_conjugate_curvature(problems);
  std::vector<double> factors(rows.size());
  std::ranges::transform(squared_norms, factors.begin(), [&](double norm) {
    return norm > 0.0 ? 1.0 / (norm + row_conjugate_curvature) : 0.0;
  });
  const Eigen::ArrayXd squares = sum_squares(problems, rows, factors, column_scales, executor);
  const auto initial_curvature = static_cast<double>(rows.size());
  const double conjugate_curvature = std::max(initial_curvature - squares.sum(), 0.0);
  // The cap depends on the curvature that it leaves, so iterate toward the fixed point.
  double curvature = initial_curvature;
  double cap = 0.0;
  const double cap_ratio = choose_cap_ratio(has_frequent_columns);
  for (int iteration = 0; iteration < 4; ++iteration) {
    cap = cap_ratio * curvature / initial_curvature;
    curvature = squares.min(cap).sum() + conjugate_curvature;
  }
  // If nearly all of the curvature comes from capped columns, there is no positive fixed point.
  if (kMinCurvatureReduction * curvature >= initial_curvature ||
      squares.min(cap).sum() < 1.1 * cap * static_cast<double>((squares > cap).count())) {
    return std::nullopt;
  }
  DiagonalProximalTerm term;
  for (Index column = 0; column < squares.size(); ++column) {
    if (squares[column] <= cap) continue;
    term.columns.push_back(column);
    term.strengths.push_back(problems.penalty().get_column_weight(column) *
                             ((squares[column] / cap) - 1.0));
  }
  return term;
}

}  // namespace swiftmargin::dual_ascent

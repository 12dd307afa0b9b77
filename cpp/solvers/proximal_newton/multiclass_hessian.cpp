#include "solvers/proximal_newton/multiclass_hessian.hpp"

#include <optional>

#include "matrix/cholesky.hpp"
#include "matrix/gram.hpp"
#include "problem/multiclass/data_term.hpp"
#include "solvers/conjugate_gradients.hpp"
#include "solvers/proximal_newton/active_set.hpp"

namespace swiftmargin::proximal_newton {
namespace {

constexpr int kSweepsPerFace = 4;
constexpr double kFaceTolerance = 0.03;

/// The limit on iterations of conjugate gradients is this factor times the sweeps so far.
constexpr int kIterationsPerSweep = 5;

/// A face is solved directly if that takes less than this work, or than the sweeps so far.
constexpr double kNegligibleWork = 2e7;
constexpr Index kMaxDirectSize = 1000;
constexpr int kMaxFactorizationAttempts = 10;

std::optional<Cholesky> factorize_with_jitter(Eigen::MatrixXd matrix) {
  Cholesky factor;
  for (int attempt = 1; !factor.factorize(matrix); ++attempt) {
    if (attempt == kMaxFactorizationAttempts) return std::nullopt;
    matrix.diagonal() *= 1.0 + (1e-14 * std::pow(30.0, attempt));  // Rounding made it indefinite.
  }
  return factor;
}

Vector minimize_directly(Eigen::MatrixXd matrix, const Vector& gradient, const Vector& weights,
                         double max_work, const Executor& executor) {
  const Index size = weights.size();
  std::optional<Cholesky> factor = factorize_with_jitter(std::move(matrix));
  if (!factor) return Vector::Zero(size);
  const auto max_count = static_cast<Index>(max_work / static_cast<double>(1000 + (size * size)));
  return minimize_by_active_set(*factor, gradient, weights, max_count + 1, executor).change;
}

}  // namespace

MulticlassHessian::MulticlassHessian(const CompactMatrix& columns,
                                     std::span<const ClassCoordinate> coordinates,
                                     Index weight_count, const multiclass::LabeledRows& rows,
                                     const multiclass::RowValues& probabilities,
                                     const Executor& executor)
    : columns_(columns),
      coordinates_(coordinates),
      weight_count_(weight_count),
      probabilities_(probabilities.transpose()),
      weighted_probabilities_(probabilities_.colwise() *
                              Eigen::ArrayXd::Map(rows.costs.data(), rows.size())),
      changes_(create_zero_changes()),
      centers_(Vector::Zero(std::ssize(coordinates))),
      gradient_(centers_.size()),
      diagonal_(centers_.size()),
      intercept_step_(Vector::Zero(centers_.size() - weight_count)) {
  Eigen::ArrayXXd slopes(rows.size(), probabilities.rows());
  Eigen::ArrayXXd curvatures(rows.size(), probabilities.rows());
  Eigen::ArrayXd values;
  for (Index position = 0; position < rows.size(); ++position) {
    values = probabilities.col(position);
    curvatures.row(position) = rows.costs[position] * multiclass::compute_variance(values);
    VectorLoss::convert_to_dual(values, rows.labels[position]);
    slopes.row(position) = -rows.costs[position] * values;
  }
  const auto initialize = [&](Index coordinate, const auto& column) {
    const auto slope = slopes.col(coordinates[coordinate].label);
    const auto curvature = curvatures.col(coordinates[coordinate].label);
    const auto sum_terms = [&](const auto& compute_term) {
      double sum = 0.0;
#pragma omp simd reduction(+ : sum)
      for (Index entry = 0; entry < column.size; ++entry)
        sum += compute_term(column.values[entry] - centers_[coordinate], column.column(entry));
      return sum;
    };
    if (intercept_step_.size() > 0 && coordinate < weight_count && column.size == rows.size())
      centers_[coordinate] =
          sum_terms([&](double x, Index row) { return x * curvature[row]; }) / curvature.sum();
    gradient_[coordinate] = sum_terms([&](double x, Index row) { return x * slope[row]; });
    diagonal_[coordinate] = sum_terms([&](double x, Index row) { return x * x * curvature[row]; });
  };
  const double column_work = columns.get_view().estimate_row_work();
  executor.for_each_chunk(centers_.size(), 3.0 * column_work, [&](Index begin, Index end) {
    for (Index index = begin; index < end; ++index)
      columns.visit_row(coordinates[index].column,
                        [&](const auto& column) { initialize(index, column); });
  });
  uncentered_diagonal = diagonal_.head(weight_count);
  means.setZero(weight_count);
}

MulticlassHessian::ScoreChanges MulticlassHessian::create_zero_changes() const {
  return {Eigen::ArrayXXd::Zero(probabilities_.rows(), probabilities_.cols()),
          Eigen::ArrayXd::Zero(probabilities_.rows())};
}

void MulticlassHessian::count_entries(Index entry_count) {
  // A pass reads each entry for all classes.
  entries_read += static_cast<double>(entry_count) / static_cast<double>(probabilities_.cols());
  work += 20.0 + (2.0 * columns_.get_work_per_entry() * static_cast<double>(entry_count));
}

double MulticlassHessian::multiply(const ScoreChanges& changes, Index coordinate) {
  const double* const weights = &weighted_probabilities_(0, coordinates_[coordinate].label);
  const double* const values = &changes.values(0, coordinates_[coordinate].label);
  const double* const row_means = changes.means.data();
  const double center = centers_[coordinate];
  return columns_.visit_row(coordinates_[coordinate].column, [&](const auto column) {
    count_entries(column.size);
    double sum = 0.0;
#pragma omp simd reduction(+ : sum)
    for (Index entry = 0; entry < column.size; ++entry) {
      const Index row = column.column(entry);
      sum += (column.values[entry] - center) * weights[row] * (values[row] - row_means[row]);
    }
    return sum;
  });
}

void MulticlassHessian::add(ScoreChanges& changes, Index coordinate, double change) {
  const double* const p = &probabilities_(0, coordinates_[coordinate].label);
  double* const values = &changes.values(0, coordinates_[coordinate].label);
  double* const row_means = changes.means.data();
  const double center = centers_[coordinate];
  columns_.visit_row(coordinates_[coordinate].column, [&](const auto column) {
#pragma omp simd
    for (Index entry = 0; entry < column.size; ++entry) {
      const Index row = column.column(entry);
      const double score_change = change * (column.values[entry] - center);
      values[row] += score_change;
      row_means[row] += p[row] * score_change;
    }
  });
}

void MulticlassHessian::sweep(std::span<const Index> order, const StepRule& rule,
                              std::span<Visit> visits, const Executor& executor) {
  for (Index index = 0; index < std::ssize(order); ++index) {
    if (index % 64 == 0) executor.check_cancelled();
    const double product = get_product(order[index]);
    visits[index] = {product, rule(order[index], product)};
    if (visits[index].change != 0.0) add_change(order[index], visits[index].change);
  }
}

double MulticlassHessian::sweep_intercepts() {
  double decrease = 0.0;
  for (Index label = 0; label < intercept_step_.size(); ++label) {
    const Index coordinate = weight_count_ + label;
    const double slope = gradient_[coordinate] + get_product(coordinate);
    const double change = -slope / diagonal_[coordinate];
    add_change(coordinate, change);
    intercept_step_[label] += change;
    decrease -= 0.5 * slope * change;
  }
  return decrease;
}

FaceStep MulticlassHessian::minimize_on_face(const Face& face, const Executor& executor) {
  std::vector<Index> support;
  for (Index coordinate = 0; coordinate < std::ssize(coordinates_); ++coordinate) {
    if (coordinate >= weight_count_ || face.weights[coordinate] != 0.0)
      support.push_back(coordinate);
  }
  const Index size = std::ssize(support);
  if (size == 0) return {};
  const double initial_work = work;
  Vector gradient(size);
  Vector diagonal(size);
  Vector ridge(size);
  Vector weights = Vector::Zero(size);  // 0 for an intercept, whose sign may change.
  for (Index index = 0; index < size; ++index) {
    const Index coordinate = support[index];
    const bool is_weight = coordinate < weight_count_;
    gradient[index] = get_product(coordinate) + (is_weight ? face.gradient : gradient_)[coordinate];
    // The Hessian is singular along a constant added to all classes.
    ridge[index] = (1e-14 * diagonal_[coordinate]) + (is_weight ? face.ridge[coordinate] : 0.0);
    diagonal[index] = diagonal_[coordinate] + ridge[index];
    if (is_weight) weights[index] = face.weights[coordinate];
  }
  const double product_work =
      (2.0 * (work - initial_work)) + (0.2 * static_cast<double>(probabilities_.size()));
  const auto multiply_support = [&](const Vector& vector, Vector& product) {
    executor.check_cancelled();
    ScoreChanges changes = create_zero_changes();
    for (Index index = 0; index < size; ++index) {
      if (vector[index] != 0.0) add(changes, support[index], vector[index]);
    }
    product = ridge.cwiseProduct(vector);
    for (Index index = 0; index < size; ++index)
      product[index] += multiply(changes, support[index]);
  };
  Vector direction;
  const double budget = std::max(kNegligibleWork, work);
  if (size <= kMaxDirectSize &&
      (0.5 * product_work * static_cast<double>(size)) + estimate_factorization_work(size) <=
          budget) {
    const double initial_entries = entries_read;
    Eigen::MatrixXd matrix(size, size);
    for (Index index = 0; index < size; ++index) {
      multiply_support(Vector::Unit(size, index), direction);
      matrix.col(index) = direction;
    }
    // Like a Gram matrix, this counts as one read of the columns.
    entries_read = initial_entries;
    direction = minimize_directly(std::move(matrix), gradient, weights, budget, executor);
  } else {
    const auto precondition = [&](const Vector& vector, Vector& result) {
      result = vector.cwiseQuotient(diagonal);
    };
    int iteration_count = 0;
    direction = -solve_conjugate_gradients(
        multiply_support, precondition, gradient, kFaceTolerance,
        [&] { return ++iteration_count >= kIterationsPerSweep * sweep_count_; });
  }

  // A weight that reaches 0 stays there for any longer step.
  const Eigen::ArrayXd breakpoints = compute_breakpoints(weights, direction);
  const double first_breakpoint = std::min(breakpoints.minCoeff(), 1.0);
  for (const double trial : {1.0, 0.3, 0.1, 0.01, 0.0}) {
    const double step_size = std::max(trial, first_breakpoint);
    const Vector change =
        (breakpoints <= step_size).select(-weights.array(), step_size * direction.array());
    Vector product;
    multiply_support(change, product);
    FaceStep step{Vector::Zero(weight_count_), -change.dot(gradient + (0.5 * product))};
    if (!(step.decrease > 0.0)) continue;
    for (Index index = 0; index < size; ++index) {
      add_change(support[index], change[index]);
      if (support[index] < weight_count_) {
        step.change[support[index]] = change[index];
      } else {
        intercept_step_[support[index] - weight_count_] += change[index];
      }
    }
    return step;
  }
  return {};
}

FaceStep MulticlassHessian::accelerate(const Face& face, const Executor& executor) {
  const double decrease = sweep_intercepts();
  FaceStep step =
      ++sweep_count_ % kSweepsPerFace == 2 ? minimize_on_face(face, executor) : FaceStep{};
  step.decrease += decrease;
  return step;
}

std::function<Vector(Vector)> MulticlassHessian::create_solver(const Penalty& penalty,
                                                               const Executor& executor) {
  const Index size = std::ssize(coordinates_);
  if (size == 0 || size > kMaxDirectSize) return {};
  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(size, size);
  for (Index column = 0; column < size; ++column) {
    executor.check_cancelled();
    ScoreChanges changes = create_zero_changes();
    add(changes, column, 1.0);
    for (Index row = column + 1; row < size; ++row) matrix(row, column) = multiply(changes, row);
    matrix(column, column) = ((1.0 + 1e-14) * diagonal_[column]) +
                             (column < weight_count_ ? penalty.get_l2_weight(column) : 0.0);
  }
  std::optional<Cholesky> factor = factorize_with_jitter(std::move(matrix));
  if (!factor) return {};
  return [this, factor = std::move(*factor)](Vector rhs) {
    for (Index index = 0; index < weight_count_ && intercept_step_.size() > 0; ++index)
      rhs[index] -= centers_[index] * rhs[weight_count_ + coordinates_[index].label];
    Vector step = factor.solve(std::move(rhs));
    uncenter_step(step);
    return step;
  };
}

void MulticlassHessian::uncenter_step(Vector& step) const {
  for (Index index = 0; index < weight_count_ && intercept_step_.size() > 0; ++index)
    step[weight_count_ + coordinates_[index].label] -= centers_[index] * step[index];
}

double MulticlassHessian::complete_step(Vector& step) const {
  step.conservativeResize(std::ssize(coordinates_));
  step.tail(intercept_step_.size()) = intercept_step_;
  const double slope = gradient_.dot(step);
  uncenter_step(step);
  return slope;
}

}  // namespace swiftmargin::proximal_newton

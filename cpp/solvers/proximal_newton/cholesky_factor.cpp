#include "solvers/proximal_newton/cholesky_factor.hpp"

#include <cmath>
#include <unordered_map>

#include "matrix/cholesky.hpp"
#include "matrix/gram.hpp"

namespace swiftmargin::proximal_newton {
namespace {

constexpr int kMaxFactorizations = 8;

}  // namespace

CholeskyFactor::Plan CholeskyFactor::create_plan(const IncrementalGram& gram,
                                                 std::vector<Index> coordinates,
                                                 const Vector& ridge) const {
  const Index count = std::ssize(coordinates);
  Plan full_factorization{std::move(coordinates), {}, estimate_factorization_work(count)};
  if (gram.get_version() != gram_version_) return full_factorization;

  std::unordered_map<Index, Index> missing;
  for (const Index coordinate : full_factorization.coordinates) {
    missing[gram.get_columns()[coordinate]] = coordinate;
  }
  Plan plan;
  for (Index index = 0; index < size(); ++index) {
    if (columns_[index] == kRemoved) continue;
    const auto entry = missing.find(columns_[index]);
    if (entry == missing.end() || std::abs((ridge[entry->second] / gram.get_scale()) -
                                           ridge_[index]) > 1e-9 * ridge_[index]) {
      plan.work += 0.3 * std::pow(static_cast<double>(size() - index), 2);
      continue;
    }
    plan.coordinates.push_back(entry->second);
    plan.sources.push_back(index);
    missing.erase(entry);
  }
  for (const Index coordinate : full_factorization.coordinates) {
    if (missing.contains(gram.get_columns()[coordinate])) plan.coordinates.push_back(coordinate);
  }
  plan.work += full_factorization.work - estimate_factorization_work(std::ssize(plan.sources)) +
               static_cast<double>(count * count);
  return plan.work < full_factorization.work ? plan : full_factorization;
}

void CholeskyFactor::remove_coordinate(Index index) {
  remove_factor_coordinate(get_matrix(), index);
  columns_[index] = kRemoved;
}

void CholeskyFactor::compact(const std::vector<Index>& sources, Index new_size) {
  const Index stride = new_size > stride_ ? choose_stride(new_size) : stride_;
  Buffer<double> resized_values(stride > stride_ ? stride * stride : 0);
  double* const destination = stride > stride_ ? resized_values.data() : values_.data();
  const Index count = std::ssize(sources);
  for (Index column = 0; column < count; ++column) {
    for (Index row = column; row < count; ++row) {
      destination[(column * stride) + row] = values_[(sources[column] * stride_) + sources[row]];
    }
  }
  if (stride > stride_) values_ = std::move(resized_values);
  stride_ = stride;
}

bool CholeskyFactor::update(const Plan& plan, const IncrementalGram& gram, const Vector& ridge,
                            const Executor& executor) {
  const Index kept_count = std::ssize(plan.sources);
  const Index count = std::ssize(plan.coordinates);
  gram_version_ = -1;
  // Coordinates after the last kept one are removed by truncation, without rotations.
  columns_.resize(kept_count == 0 ? 0 : plan.sources.back() + 1);
  for (Index index = size() - 1; index >= 0; --index) {
    if (columns_[index] == kRemoved || std::ranges::binary_search(plan.sources, index)) continue;
    executor.check_cancelled();
    remove_coordinate(index);
  }
  compact(plan.sources, count);
  scale_ = gram.get_scale();
  columns_.clear();
  ridge_.clear();
  for (const Index coordinate : plan.coordinates) {
    columns_.push_back(gram.get_columns()[coordinate]);
    ridge_.push_back(ridge[coordinate] / scale_);
  }

  MatrixView factor = get_matrix();
  const auto copy_new_rows = [&](Index begin_column, Index end_column) {
    for (Index column = begin_column; column < end_column; ++column) {
      const auto entries = gram.get_column(plan.coordinates[column]);
      for (Index row = std::max(column, kept_count); row < count; ++row) {
        factor(row, column) = entries[plan.coordinates[row]];
      }
    }
  };
  const Index new_count = count - kept_count;
  auto border = factor.bottomLeftCorner(new_count, kept_count);
  auto corner = factor.bottomRightCorner(new_count, new_count);
  copy_new_rows(0, kept_count);
  solve_lower_for_rows(factor.topLeftCorner(kept_count, kept_count), border);
  for (int attempt = 0; attempt < kMaxFactorizations; ++attempt) {
    executor.check_cancelled();
    copy_new_rows(kept_count, count);
    // Rounding can make the matrix of collinear columns indefinite.
    const double extra_ridge = attempt == 0 ? 0.0 : 1e-15 * std::pow(30.0, attempt);
    for (Index index = kept_count; index < count; ++index) {
      factor(index, index) +=
          ridge_[index] + (extra_ridge * gram.get_uncentered_diagonal()[plan.coordinates[index]]);
    }
    add_outer_products(corner, border, -1.0);
    if (factorize_in_place(corner)) {
      gram_version_ = gram.get_version();
      return true;
    }
  }
  return false;
}

Vector CholeskyFactor::solve(const Vector& rhs) const {
  const Eigen::Map<const Eigen::MatrixXd, 0, Eigen::OuterStride<>> factor(
      values_.data(), size(), size(), Eigen::OuterStride<>(stride_));
  Vector solution = rhs / scale_;
  solve_lower(factor, solution);
  solve_lower_transposed(factor, solution);
  return solution;
}

}  // namespace swiftmargin::proximal_newton

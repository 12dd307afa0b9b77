#include "problem/gram_cache.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "matrix/gram.hpp"

namespace swiftmargin {
namespace {

/// A row is read again once its curvature has changed by this fraction, which bounds the Hessian's
/// relative error in the Loewner order. A Newton step still reduces the error about tenfold.
constexpr double kCurvatureTolerance = 0.25;

/// Subtracting rows leaves their rounding error behind, so the matrix is rebuilt once a diagonal
/// entry has decreased by this factor.
constexpr double kMaxDiagonalDecrease = 1e3;

/// Makes `included` list exactly `rows`, with a curvature of 0 for new ones. Appends the changes
/// that remove the others.
void align_rows(HessianRows& included, const std::vector<Index>& rows, HessianRows& changes) {
  std::vector<double> curvatures(rows.size());
  auto next = rows.begin();
  for (std::size_t index = 0; index < included.rows.size(); ++index) {
    if (included.curvatures[index] == 0.0) continue;
    const Index row = included.rows[index];
    next = std::find_if(next, rows.end(), [&](Index other) { return other >= row; });
    if (next != rows.end() && *next == row) {
      curvatures[next - rows.begin()] = included.curvatures[index];
    } else {
      changes.rows.push_back(row);
      changes.curvatures.push_back(-included.curvatures[index]);
    }
  }
  included = {rows, std::move(curvatures)};
}

/// Appends the rows whose `get_value(position)` is not 0, with those values.
template <class GetValue>
void append_nonzeros(HessianRows& result, const std::vector<Index>& rows,
                     const GetValue& get_value) {
  constexpr Index kBatchSize = 512;
  std::array<Index, kBatchSize> kept_rows;
  std::array<double, kBatchSize> values;
  for (Index begin = 0; begin < std::ssize(rows); begin += kBatchSize) {
    const Index end = std::min(begin + kBatchSize, std::ssize(rows));
    Index count = 0;
    // Branch-free, since which values are 0 is unpredictable.
    for (Index position = begin; position < end; ++position) {
      const double value = get_value(position);
      kept_rows[count] = rows[position];
      values[count] = value;
      count += static_cast<Index>(value != 0.0);
    }
    result.rows.insert(result.rows.end(), kept_rows.begin(), kept_rows.begin() + count);
    result.curvatures.insert(result.curvatures.end(), values.begin(), values.begin() + count);
  }
}

}  // namespace

HessianRows GramCache::merge_curvatures(const RowState& state, double tolerance) {
  HessianRows changes;
  if (included_.rows != state.rows) align_rows(included_, state.rows, changes);
  double* const cached = included_.curvatures.data();
  const double* const current = state.curvatures.data();
  append_nonzeros(changes, state.rows, [=](Index position) {
    const std::array candidates{cached[position], current[position]};
    const bool is_stale = std::abs(candidates[1] - candidates[0]) > tolerance * candidates[1];
    cached[position] = candidates[static_cast<int>(is_stale)];
    return cached[position] - candidates[0];
  });
  return changes;
}

void GramCache::add_rows(const HessianRows& rows, const Executor& executor) {
  add_to_gram(data_, rows.rows, rows.curvatures.data(),
              {as_span(std::as_const(shift_)), is_float32_}, gram_, executor);
  max_diagonal_ = max_diagonal_.max(gram_.diagonal().array());
}

GramResult GramCache::update(const RowState& state, const GramRequest& request,
                             const Executor& executor) {
  const HessianRows changes =
      merge_curvatures(state, request.needs_current_curvatures ? 0.0 : kCurvatureTolerance);
  const bool is_compatible = gram_.size() > 0 && !(is_float32_ && request.needs_float64) &&
                             shift_.size() == request.shift.size() && shift_ == request.shift;
  GramResult result{.gram = &gram_, .has_changed = !is_compatible || !changes.rows.empty()};
  const Index included_count =
      std::ranges::count_if(included_.curvatures, [](double value) { return value != 0.0; });
  bool needs_rebuild =
      result.has_changed && (!is_compatible || std::ssize(changes.rows) >= included_count);
  if (result.has_changed && !needs_rebuild) {
    add_rows(changes, executor);
    result.rows_read = static_cast<double>(changes.rows.size());
    // Rounding error is negligible if max_diagonal_ <= negligible_ratio * the penalty's curvature.
    const double negligible_ratio = is_float32_ ? 1e4 : 1e12;
    for (Index column = 0; column < gram_.rows(); ++column) {
      const double weight = column + 1 < gram_.rows() ? penalty_.get_column_weight(column) : 0.0;
      needs_rebuild =
          needs_rebuild || max_diagonal_[column] > (kMaxDiagonalDecrease * gram_(column, column)) +
                                                       (negligible_ratio * weight);
    }
  }
  if (needs_rebuild) {
    is_float32_ = is_float32_ && !request.needs_float64;
    shift_ = request.shift;
    gram_.setZero(data_.n_columns() + 1, data_.n_columns() + 1);
    max_diagonal_.setZero(gram_.rows());
    HessianRows rows;
    append_nonzeros(rows, included_.rows,
                    [&](Index position) { return included_.curvatures[position]; });
    add_rows(rows, executor);
    result.rows_read += static_cast<double>(included_count);
  }
  result.is_float32 = is_float32_;
  return result;
}

}  // namespace swiftmargin

#include "solvers/dual_ascent/row_split.hpp"

#include <algorithm>

#include "matrix/column_split.hpp"
#include "problem/conditioning.hpp"
#include "solvers/dual_ascent/factory.hpp"

namespace swiftmargin::dual_ascent {
namespace {

/// Every worker applies the updates of all others, so more workers would add little.
constexpr int kMaxWorkerCount = 4;

/// The bound on a row's coupling to another, times the rows whose steps it misses. Together the
/// workers then correct an error that all rows share by at most 1.6 times its size.
constexpr double kMaxMissedCoupling = 1.5;

constexpr double kMinEpochWork = 3e5;
constexpr double kWorkPerCopiedWeight = 8.0;

/// A batch must take this long to amortize an exchange.
constexpr double kMinBatchWork = 600.0;

/// Beyond this the weights miss the cache, and adding a sparse row again costs as much as its step.
constexpr Index kMaxColumnCount = 262'144;

}  // namespace

bool should_split_rows(const ProblemSet& problems, Index row_count) {
  const double work = static_cast<double>(row_count) * estimate_visit_work(problems, 1);
  return work >
         kMinEpochWork + (kWorkPerCopiedWeight * static_cast<double>(problems.matrix().n_columns));
}

RowSplit choose_row_split(const ProblemSet& problems, double augmentation_weight, int n_threads) {
  const Index row_count = std::ssize(problems.rows());
  if (n_threads == 1 || row_count < 100 || problems.matrix().n_columns > kMaxColumnCount ||
      !should_split_rows(problems, row_count)) {
    return {};
  }
  const DataSummary& data = problems.get_shared_summary();
  const double squared_norm = data.weighted_squared_norm_sum / data.total_cost;
  const double cosine = estimate_row_cosine(problems.data(), problems.rows());
  // The fraction of one row's residual that the step of another row removes.
  const double coupling =
      ((cosine * squared_norm) + augmentation_weight) /
      (squared_norm + augmentation_weight + estimate_conjugate_curvature(problems));
  const double min_batch_size = std::max(3.0, kMinBatchWork / estimate_visit_work(problems, 1));
  for (int worker_count = std::min(n_threads, kMaxWorkerCount); worker_count > 1; --worker_count) {
    const double batch_size = kMaxMissedCoupling / (coupling * (worker_count - 1));
    if (batch_size >= min_batch_size) {
      return {worker_count, static_cast<Index>(std::min<double>(batch_size, kMaxBatchSize))};
    }
  }
  return {};
}

}  // namespace swiftmargin::dual_ascent

#include "distributed/compact_dataset.hpp"

#include "solvers/newton/hessian.hpp"

namespace swiftmargin::distributed {

CompactDataset::CompactDataset(const Dataset& data, const Executor& executor) : original_(data) {
  if (data.n_columns() <= newton::kMaxStoredColumns || data.matrix().is_dense()) return;
  compact_.emplace(renumbered_.emplace(data.matrix()).get_matrix(), executor);
}

}  // namespace swiftmargin::distributed

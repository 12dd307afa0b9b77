#pragma once

#include "distributed/serialization.hpp"
#include "problem/problem.hpp"

// The workers' side of a RemoteDataTerm. These are pure functions: a block's state is an argument
// and a result, so a cluster can recompute a lost one.
namespace swiftmargin::distributed {

/// One problem on one block.
struct BlockProblem {
  const ProblemSet& problems;
  Index index = 0;
  std::span<const std::uint32_t> columns;  ///< See CompactDataset::get_columns.
};

struct BlockResult {
  Bytes state;  ///< Empty unless it was asked for.
  Bytes response;
};

/// Runs `request` from `state`. An empty state has zero scores and duals.
[[nodiscard]] BlockResult execute_request(const BlockProblem& block, ByteView state,
                                          ByteView request, bool returns_state,
                                          const Executor& executor);

/// The state with zero scores and these duals, which are indexed by row.
[[nodiscard]] Bytes create_state(const ProblemSet& problems, Index problem,
                                 std::span<const double> duals);

}  // namespace swiftmargin::distributed

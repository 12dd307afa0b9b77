#pragma once

#include <cstdint>
#include <vector>

#include "training/perceptron_state.hpp"

namespace swiftmargin::perceptron {

/// The next state. Unless `indices` is empty, `next.records` holds only those coordinates.
struct StreamUpdate {
  StreamState next;
  std::vector<std::uint32_t> indices;
  bool is_applied = false;
};

/// Takes one shuffled pass over `batch`, in amortized O(entries of the batch). Throws
/// std::invalid_argument if the state does not match the batch, or if a score overflows.
[[nodiscard]] StreamUpdate compute_update(const TrainingData& batch, const StreamState& state,
                                          std::uint64_t seed, const Executor& executor);

/// Swaps the update's values with the state's, so that a second call undoes the first.
void swap_update(StreamUpdate& update, StreamState& state) noexcept;

}  // namespace swiftmargin::perceptron

#pragma once

#include "matrix/row_stream.hpp"

// An epoch visits rows in order. For each it reads a product from some vectors, takes a step, and
// adds a multiple of the row back to them. A coordinate update provides:
//
//   Message                       a Pack that holds a product or a multiple
//   prefetch(index)               loads what the step for that row will need
//   compute_product(stream)       reads the vectors; linear in the row
//   take_step(index, product)     returns the multiple; called in order, by one thread
//   add_row(row, multiple)        writes the vectors, only in the row's columns
namespace swiftmargin::dual_ascent {

template <class Message>
[[nodiscard]] bool is_zero(const Message& message) {
  return message.abs().sum() == 0;
}

/// Takes the step of the stream's current row, and returns its multiple.
template <class CoordinateUpdate, class Stream>
auto update_row(CoordinateUpdate& update, const Stream& stream) {
  update.prefetch(stream.index(stream.kPrefetchDistance));
  auto multiple = update.take_step(stream.index(), update.compute_product(stream));
  if (!is_zero(multiple)) update.add_row(stream.row(), multiple);
  return multiple;
}

template <class CoordinateUpdate>
void run_serial_epoch(const Matrix& matrix, RowIndices order, CoordinateUpdate& update,
                      const Executor& executor) {
  for_each_row(matrix, order, executor, [&](const auto& stream) { update_row(update, stream); });
}

/// Calls `body(segment)` for parts of `order` that take a few milliseconds. Workers that wait for
/// one another can be cancelled only between them.
template <class Body>
void for_each_segment(const Matrix& matrix, RowIndices order, const Executor& executor,
                      const Body& body) {
  const Index size = 256 + static_cast<Index>(2e6 / (10.0 + matrix.get_entries_per_row()));
  for (Index begin = 0; begin < std::ssize(order); begin += size) {
    executor.check_cancelled();
    body(order.subspan(begin, std::min(size, std::ssize(order) - begin)));
  }
}

/// Calls `run_stage(worker, stage, spin_wait)` on a thread for each worker, or in lockstep on this
/// one if too few cores are free. A call may wait only for calls that precede it in that order.
template <class RunStage>
void run_stages(int worker_count, Index stage_count, const Executor& executor,
                const RunStage& run_stage) {
  const auto run_worker = [&](int worker, SpinWait& spin_wait) {
    for (Index stage = 0; stage < stage_count; ++stage) run_stage(worker, stage, spin_wait);
  };
  if (executor.try_run_concurrently(worker_count, run_worker)) return;
  SpinWait spin_wait;
  for (Index stage = 0; stage < stage_count; ++stage) {
    for (int worker = 0; worker < worker_count; ++worker) run_stage(worker, stage, spin_wait);
  }
}

}  // namespace swiftmargin::dual_ascent

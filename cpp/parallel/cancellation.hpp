#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace swiftmargin {

/// Unwinds a task after another task of the same call has failed or been interrupted.
struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override {
    return "The task was cancelled because another task failed or was interrupted.";
  }
};

/// The cancellation state that all threads of one call into the core share.
class CancellationToken {
 public:
  /// `check_interrupt` throws to cancel the call. It may be empty. Only the constructing thread
  /// calls it, because Python handles signals only on its main thread.
  explicit CancellationToken(std::function<void()> check_interrupt);

  /// Throws Cancelled if the call is cancelled. Calls `check_interrupt` at most every 50 ms.
  void check_cancelled();

  /// Calls `action`, and cancels the call if it throws. The first exception is kept as the cause.
  template <class Action>
  void cancel_on_exception(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      cancel(std::current_exception());
    }
  }

  /// Rethrows the exception that cancelled the call, if any.
  void rethrow_cause() const;

 private:
  void cancel(std::exception_ptr cause);

  std::function<void()> check_interrupt_;
  std::thread::id owner_thread_ = std::this_thread::get_id();
  double last_poll_seconds_;
  std::once_flag cancel_once_;
  std::exception_ptr cause_;  ///< Written once, before `is_cancelled_` is set.
  std::atomic<bool> is_cancelled_{false};
};

}  // namespace swiftmargin

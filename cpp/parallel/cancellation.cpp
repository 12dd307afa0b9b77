#include "parallel/cancellation.hpp"

#include <utility>

#include "parallel/clock.hpp"

namespace swiftmargin {

CancellationToken::CancellationToken(std::function<void()> check_interrupt)
    : check_interrupt_(std::move(check_interrupt)), last_poll_seconds_(get_wall_seconds()) {}

void CancellationToken::check_cancelled() {
  constexpr double kPollIntervalSeconds = 0.05;
  if (is_cancelled_) throw Cancelled();
  if (!check_interrupt_ || std::this_thread::get_id() != owner_thread_) return;
  const double now = get_wall_seconds();
  if (now - last_poll_seconds_ < kPollIntervalSeconds) return;
  last_poll_seconds_ = now;
  check_interrupt_();
}

void CancellationToken::rethrow_cause() const {
  if (is_cancelled_) std::rethrow_exception(cause_);
}

void CancellationToken::cancel(std::exception_ptr cause) {
  std::call_once(cancel_once_, [&] {
    cause_ = std::move(cause);
    is_cancelled_ = true;
  });
}

}  // namespace swiftmargin

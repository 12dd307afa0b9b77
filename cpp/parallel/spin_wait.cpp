#include "parallel/spin_wait.hpp"

#include <thread>

#include "parallel/clock.hpp"

namespace swiftmargin {

void SpinWait::wait_until_equal(const std::atomic<Index>& flag, Index value) {
  constexpr double kSecondsPerSpin = 2.5e-10;
  const auto is_equal = [&] { return flag.load(std::memory_order_acquire) == value; };
  // After several long waits the other thread probably shares this core, so yield early.
  const int spin_count = blocked_seconds_ > 3e-4 ? 100 : 200000;
  for (int spin = 0; spin < spin_count; ++spin) {
    if (is_equal()) return;
  }
  const double start = get_wall_seconds();
  while (!is_equal()) std::this_thread::yield();
  blocked_seconds_ += get_wall_seconds() - start + (kSecondsPerSpin * spin_count);
}

}  // namespace swiftmargin

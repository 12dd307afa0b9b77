#include "parallel/workers.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "parallel/clock.hpp"

namespace swiftmargin {
namespace {

// Without this, a forked child waits forever for pool threads that exist only in its parent.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

/// Only the calling thread can detect an interrupt, so it polls instead of blocking in a join.
void wait_for_workers(const std::atomic<int>& finished_count, int worker_count,
                      CancellationToken& token) {
  constexpr double kSpinSeconds = 5e-4;
  const double start = get_wall_seconds();
  // A cancelled call has nothing left to poll for, so the exception may end the wait.
  token.cancel_on_exception([&] {
    while (finished_count < worker_count) {
      token.check_cancelled();
      if (const double elapsed = get_wall_seconds() - start; elapsed > kSpinSeconds) {
        // Sleeping adds at most 1% to a long wait.
        const double sleep_seconds = std::clamp(elapsed / 100, 5e-5, 5e-3);
        std::this_thread::sleep_for(std::chrono::duration<double>(sleep_seconds));
      }
    }
  });
}

}  // namespace

int run_workers_on_pool(int worker_count, CancellationToken& token,
                        const std::function<void(int)>& worker) {
  std::atomic<int> finished_count{0};
  int thread_count = 1;
#pragma omp parallel num_threads(worker_count)
  {
    for (int index = omp_get_thread_num(); index < worker_count; index += omp_get_num_threads()) {
      token.cancel_on_exception([&] { worker(index); });
      ++finished_count;
    }
    if (omp_get_thread_num() == 0) {
      thread_count = omp_get_num_threads();
      wait_for_workers(finished_count, worker_count, token);
    }
  }
  token.rethrow_cause();
  return thread_count;
}

int run_workers_on_new_threads(int worker_count, CancellationToken& token,
                               const std::function<void(int)>& worker) {
  std::atomic<int> finished_count{0};
  const auto run_worker = [&](int index) {
    token.cancel_on_exception([&] { worker(index); });
    ++finished_count;
  };
  std::vector<std::thread> threads;
  token.cancel_on_exception([&] {
    for (int index = 1; index < worker_count; ++index) threads.emplace_back(run_worker, index);
    run_worker(0);
  });
  wait_for_workers(finished_count, worker_count, token);
  for (std::thread& thread : threads) thread.join();
  token.rethrow_cause();
  return worker_count;
}

}  // namespace swiftmargin

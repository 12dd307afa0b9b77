// Times the kernels without Python. One program is built for each instruction set.
#include "harness.hpp"

#include <Eigen/Core>
#include <chrono>
#include <map>
#include <string_view>

namespace swiftmargin::bench {
namespace {

bool is_small = false;

/// Returns the peak read bandwidth of a sum over `get_entry_count()` doubles. Repeats for one
/// second, because Executor temporarily runs serially after it detects CPU contention.
double measure_bytes_per_second(int n_threads) {
  Buffer<double> values(get_entry_count());
  std::ranges::fill(values.span(), 1.0);
  const Executor executor(n_threads);
  double peak_bandwidth = 0.0;
  for (double seconds = 0.0; seconds < (is_small ? 0.001 : 1.0);) {
    const auto start = std::chrono::steady_clock::now();
    benchmark::DoNotOptimize(executor.sum_chunks(values.size(), 0.25, [&](Index begin, Index end) {
      return Eigen::ArrayXd::Map(values.data() + begin, end - begin).sum();
    }));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    peak_bandwidth =
        std::max(peak_bandwidth, 8.0 * static_cast<double>(values.size()) / elapsed.count());
    seconds += elapsed.count();
  }
  return peak_bandwidth;
}

std::map<int, double> bandwidths;

}  // namespace

Index get_entry_count() { return Index{1} << (is_small ? 16U : 25U); }

void report_traffic(benchmark::State& state, double bytes, int n_threads) {
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["bytes"] = {bytes, kRate};
  // This counter is dimensionless, although the library prints "/s" after it.
  state.counters["percent_of_bandwidth"] = {100.0 * bytes / bandwidths.at(n_threads), kRate};
}

void configure_thread_counts(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("threads")->UseRealTime()->Unit(benchmark::kMillisecond);
  for (int count = 1; count <= get_default_thread_count(); count *= 2) benchmark->Arg(count);
}

}  // namespace swiftmargin::bench

int main(int argc, char** argv) {
  using namespace swiftmargin;
  benchmark::Initialize(&argc, argv);
  bench::is_small = argc == 2 && std::string_view(argv[1]) == "--small";
  if (!bench::is_small && benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (int count = 1; count <= get_default_thread_count(); count *= 2) {
    bench::bandwidths[count] = bench::measure_bytes_per_second(count);
    benchmark::AddCustomContext("read GB/s, threads:" + std::to_string(count),
                                std::to_string(bench::bandwidths[count] / 1e9));
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}

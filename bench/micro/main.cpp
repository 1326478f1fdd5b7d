// sluice-bench. Besides Google Benchmark's flags it takes --dense_n=N and --dense_tile=N, for the GPU runs.
#include <charconv>
#include <cstdio>
#include <string_view>

#include "micro/suites.hpp"
#include "sluice/sluice.h"

namespace sluice::bench {
namespace {

bool any_failed = false;

// Leaves a flag that it cannot read, to be reported as unknown.
void take_flag(int& argc, char** argv, std::string_view prefix, int& value) {
  const auto takes = [&](std::string_view word) {
    if (!word.starts_with(prefix)) return false;
    const auto [end, error] = std::from_chars(word.data() + prefix.size(), word.data() + word.size(), value);
    return error == std::errc{} && end == word.data() + word.size() && value > 0;
  };
  argc = static_cast<int>(std::remove_if(argv + 1, argv + argc, takes) - argv);
}

}  // namespace

void fail(benchmark::State& state, const std::string& why) {
  any_failed = true;
  state.SkipWithError(why.c_str());
}

}  // namespace sluice::bench

int main(int argc, char** argv) {
  using namespace sluice::bench;
  int dense_n = 32768;
  int dense_tile = 2048;
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::printf("sluice-bench %s\n", sluice_version());
    return 0;
  }
  benchmark::Initialize(&argc, argv);
  take_flag(argc, argv, "--dense_n=", dense_n);
  take_flag(argc, argv, "--dense_tile=", dense_tile);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  register_overhead();
  register_sequence();
#ifdef SLUICE_HAS_STARPU
  register_starpu_overhead();
  register_starpu_insert();
#endif
#if defined(SLUICE_HAS_STARPU) && defined(SLUICE_HAS_CLBLAST)
  register_starpu_gemm();
#endif
  register_footprint();
  register_latency();
  register_scaling();
  register_spilling();
  register_staging();
  register_throughput();
  register_compile();
#ifdef SLUICE_HAS_DENSE
  register_dense(dense_n, dense_tile);
#endif
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return any_failed ? 1 : 0;
}

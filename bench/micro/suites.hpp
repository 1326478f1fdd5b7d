#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace sluice::bench {

using Clock = std::chrono::steady_clock;

// For the benchmarks that insert tasks.
inline constexpr std::size_t tasks_between_waits = 4096;

void register_overhead();
void register_starpu_overhead();
void register_sequence();
void register_starpu_insert();
void register_starpu_gemm();
void register_footprint();
void register_latency();
void register_scaling();
void register_spilling();
void register_staging();
void register_throughput();
void register_compile();
void register_dense(int n, int tile);

// How many times this thread has called operator new.
std::uint64_t allocations() noexcept;

// A benchmark whose own checks fail also fails the program.
void fail(benchmark::State& state, const std::string& why);

template <class Function, class... Args>
auto* add(const std::string& name, Function function, Args... args) {
  return benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    try {
      function(state, args...);
    } catch (const std::exception& error) {
      fail(state, error.what());
    }
  });
}

}  // namespace sluice::bench

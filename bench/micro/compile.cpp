// How the graph compiler's time and memory grow with the number of tasks.
#include <malloc.h>

#include <cmath>
#include <fstream>

#include "common/workloads.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

constexpr std::chrono::microseconds gemm_cost{312};

graph::Graph cholesky_of(double tasks) {
  return tools::cholesky_graph(static_cast<int>(std::ceil(std::cbrt(6 * tasks))), 32 * MiB, gemm_cost);
}
graph::Graph gemm_of(double tasks) {
  return tools::gemm_graph(static_cast<int>(std::ceil(std::cbrt(tasks))), 32 * MiB, gemm_cost);
}
graph::Graph stencil_of(double tasks) {
  return tools::stencil_graph(32, 32 * MiB, static_cast<int>(std::ceil(tasks / 1024)));
}

double peak_resident_mib() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib / 1024;
}

// The peak is the whole process's, with the graph and the plan.
void compile(benchmark::State& state, graph::Graph (*make)(double)) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const graph::Graph graph = make(static_cast<double>(state.range(0)));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(graph::compile(graph, {.capacity_bytes = {32 * MiB * 200}}));
  }
  state.counters["tasks"] = static_cast<double>(graph.tasks.size());
  state.counters["peak_MiB"] = peak_resident_mib();
}

}  // namespace

void register_compile() {
  for (const auto& [name, make] : {std::pair("cholesky", &cholesky_of), std::pair("gemm", &gemm_of),
                                   std::pair("stencil", &stencil_of)}) {
    add(std::string("compile/") + name, compile, make)
        ->Arg(10'000)
        ->Arg(100'000)
        ->Arg(1'000'000)
        ->Arg(2'000'000)
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace sluice::bench

// Calls into each installed library, and catches an exception from one.
#include <cstdio>
#include <sluice/graph.hpp>
#include <sluice/opencl.hpp>
#include <sluice/share.hpp>
#ifdef WITH_CUDA
#include <sluice/cuda.hpp>
#endif

int main() {
#ifdef WITH_CUDA
  std::printf("%d CUDA devices\n", sluice::cuda_device_count());
#endif
  std::printf("%d OpenCL devices\n", sluice::opencl_device_count());
  std::printf("%zu cards\n", sluice::share::Census().cards().size());
  sluice::graph::Graph graph;
  graph.add_task({.name = "bodiless"});
  try {
    sluice::graph::compile(graph, {.capacity_bytes = {sluice::KiB}});
  } catch (const sluice::Error& error) {
    std::printf("caught: %s\n", error.what());
    return 0;
  }
  return 1;
}

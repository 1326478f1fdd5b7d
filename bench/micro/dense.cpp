// GEMM and Cholesky on a GPU with a quarter of the data fitting, beside the vendor's libraries.
#include <cublasXt.h>
#include <dlfcn.h>

#include <chrono>

#include "common/cuda_check.hpp"
#include "dense/solver.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

using dense::Recorder;
using tools::check;

struct Size {
  int n;
  int tile;
};

void report(benchmark::State& state, const dense::Problem& problem, double seconds) {
  state.SetIterationTime(seconds);
  state.counters["GFLOPs"] = problem.flops / seconds / 1e9;
  if (!(problem.residual() < 1e-12)) fail(state, "the residual is too large");
}

template <class Action>
double timed_on_device(Action action) {
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  const auto start = std::chrono::steady_clock::now();
  action();
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void out_of_core(benchmark::State& state, Recorder record, Size size) {
  const auto settings = [&](int n) {
    return dense::Settings{.backend = tools::Kind::cuda, .n = n, .tile = size.tile};
  };
  dense::Solver(record, settings(std::min(size.n, 3 * size.tile))).run();  // Loads the kernels.
  for ([[maybe_unused]] auto iteration : state) {
    dense::Solver solver(record, settings(size.n));
    const double seconds = solver.run();
    report(state, solver.problem(), seconds);
  }
}

// One tile makes the whole problem one library call. Its transfers are not timed.
void all_resident(benchmark::State& state, Recorder record, Size size) {
  for ([[maybe_unused]] auto iteration : state) {
    dense::Problem problem(size.n, size.n, 1e12);
    Context context;
    const auto kernels = dense::make_cuda_kernels();
    record(problem, *kernels);
    const Place device =
        context.add_device(cuda_device(0, {.compute_streams = 1}), {.capacity_bytes = problem.data_bytes()});
    const std::vector<Data> data = problem.wrap(context);
    const graph::Task& task = problem.graph.tasks.front();
    std::vector<Flow> flows;
    for (const graph::Access& access : task.accesses) {
      flows.emplace_back(data[static_cast<std::size_t>(access.data)], access.mode);
    }
    const auto load = [&] {
      for (const Data& matrix : data) context.prefetch(device, {read(matrix)});
      context.wait_idle().check();
    };
    const auto solve = [&] {
      context.submit(device, flows, task.device_body);
      context.wait_idle().check();
    };
    // The first call loads the kernels and takes scratch space. A host write of the old bytes then undoes it.
    load();
    solve();
    for (const Data& matrix : data) context.acquire_blocking(Context::host(), {write(matrix)})->release_now();
    load();
    const double seconds = timed_on_device(solve);
    for (const Data& matrix : data) context.flush_blocking(matrix).check();
    report(state, problem, seconds);
  }
}

// Looked up at run time, because not every cuBLAS has it.
#define SLUICE_XT(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, #function))

void cublas_xt(benchmark::State& state, Size size) {
  const auto kernels = dense::make_cuda_kernels();
  for ([[maybe_unused]] auto iteration : state) {
    dense::Problem problem(size.n, size.n, 1e12);
    dense::record_gemm(problem, *kernels);
    Context pinner;
    pinner.add_device(cuda_device(0), {.capacity_bytes = 0});
    const std::vector<Data> pinned = problem.wrap(pinner);
    cublasXtHandle_t handle = nullptr;
    int device = 0;
    const auto multiply = [&](std::size_t n, double scale) {
      const double one = 1;
      const auto stride = static_cast<std::size_t>(size.n);
      return SLUICE_XT(cublasXtDgemm)(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &scale,
                                      problem.matrix(0).data(), stride, problem.matrix(1).data(), stride,
                                      &one, problem.matrix(2).data(), stride);
    };
    // Its rate is limited by the link, so it gets larger blocks than sluice's tiles.
    bool ok = SLUICE_XT(cublasXtCreate)(&handle) == 0 &&
              SLUICE_XT(cublasXtDeviceSelect)(handle, 1, &device) == 0 &&
              SLUICE_XT(cublasXtSetBlockDim)(handle, std::min(size.n, 4 * size.tile)) == 0 &&
              multiply(std::min(size.n, size.tile), 0) == 0;
    const double seconds = timed_on_device([&] { ok = ok && multiply(size.n, 1) == 0; });
    if (handle) SLUICE_XT(cublasXtDestroy)(handle);
    ok ? report(state, problem, seconds) : fail(state, "a cuBLASXt call failed");
  }
}

}  // namespace

void register_dense(int n, int tile) {
  if (!tools::has_cuda()) return;
  const Size size{n, tile};
  const auto once = [](benchmark::internal::Benchmark* each) {
    each->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond);
  };
  for (const auto& [name, record] :
       {std::pair("gemm", &dense::record_gemm), std::pair("cholesky", &dense::record_cholesky)}) {
    once(add(fmt::format("dense/{}/sluice", name), out_of_core, record, size));
    once(add(fmt::format("dense/{}/resident", name), all_resident, record, size));
  }
  if (SLUICE_XT(cublasXtDgemm)) once(add("dense/gemm/cublasxt", cublas_xt, size));
}

}  // namespace sluice::bench

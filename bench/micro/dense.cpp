// GEMM and Cholesky on a GPU with a quarter of the data fitting, beside the vendor's libraries.
#include <cublasXt.h>
#include <dlfcn.h>

#include "common/cuda_check.hpp"
#include "dense/resident.hpp"
#include "dense/solver.hpp"
#include "measure/stopwatch.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

using dense::Algorithm;
using dense::Shape;

void report(benchmark::State& state, const dense::Outcome& outcome) {
  state.SetIterationTime(outcome.seconds);
  state.counters["GFLOPs"] = outcome.flops / outcome.seconds / 1e9;
  if (!dense::is_accurate(outcome.residual)) fail(state, "the residual is too large");
}

void out_of_core(benchmark::State& state, const Algorithm& algorithm, Shape size) {
  const auto settings = [&](int n) {
    return dense::Settings{.backend = tools::Kind::cuda, .n = n, .tile = size.tile};
  };
  dense::Solver(algorithm, settings(std::min(size.n, 3 * size.tile))).run();  // Loads the kernels.
  for ([[maybe_unused]] auto iteration : state) {
    dense::Solver solver(algorithm, settings(size.n));
    const double seconds = solver.run();
    report(state, {solver.problem().flops, seconds, solver.problem().residual()});
    state.counters["plan_seconds"] = solver.plan_seconds();
  }
}

void all_resident(benchmark::State& state, const Algorithm& algorithm, Shape size) {
  for ([[maybe_unused]] auto iteration : state) {
    report(state, solve_resident(algorithm, tools::Kind::cuda, size.n));
  }
}

// Looked up at run time, because not every cuBLAS has it.
#define SLUICE_XT(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, #function))

void cublas_xt(benchmark::State& state, Shape size) {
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
    const double seconds = tools::seconds_for([&] {
      ok = ok && multiply(size.n, 1) == 0;
      tools::check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    });
    if (handle) SLUICE_XT(cublasXtDestroy)(handle);
    if (!ok) return fail(state, "a cuBLASXt call failed");
    report(state, {problem.flops, seconds, problem.residual()});
  }
}

}  // namespace

void register_dense(int n, int tile) {
  if (!tools::is_present(tools::Kind::cuda)) return;
  const Shape size{n, tile};
  const auto once = [](auto* each) { each->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond); };
  for (const auto& [name, algorithm] :
       {std::pair("gemm", dense::gemm), std::pair("cholesky", dense::cholesky)}) {
    once(add(fmt::format("dense/{}/sluice", name), out_of_core, algorithm, size));
    once(add(fmt::format("dense/{}/resident", name), all_resident, algorithm, size));
  }
  if (SLUICE_XT(cublasXtDgemm)) once(add("dense/gemm/cublasxt", cublas_xt, size));
}

}  // namespace sluice::bench

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <climits>
#include <map>
#include <mutex>
#include <vector>

#include "common/cuda_check.hpp"
#include "dense/kernels.hpp"

// Only a huge tile needs these, so a cuSOLVER without them still loads.
#pragma weak cusolverDnXpotrf
#pragma weak cusolverDnXpotrf_bufferSize

namespace sluice::dense {
namespace {

constexpr double one = 1;
constexpr double minus_one = -1;
constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

// Both libraries call success 0.
void check_library(int status, std::string_view call) {
  if (status != 0) throw Error(Code::task_failed, fmt::format("{} failed with status {}", call, status));
}

// The handles and scratch space of one stream. Sharing them between streams would be a race.
struct Toolkit {
  explicit Toolkit(Stream stream) {
    tools::check(cudaGetDevice(&device), "cudaGetDevice");
    check_library(cublasCreate(&blas), "cublasCreate");
    check_library(cublasSetStream(blas, cuda_stream(stream)), "cublasSetStream");
    check_library(cusolverDnCreate(&solver), "cusolverDnCreate");
    check_library(cusolverDnSetStream(solver, cuda_stream(stream)), "cusolverDnSetStream");
  }
  Toolkit(const Toolkit&) = delete;
  Toolkit& operator=(const Toolkit&) = delete;
  ~Toolkit() {
    int callers = device;
    cudaGetDevice(&callers);
    cudaSetDevice(device);
    cudaFree(scratch);
    cusolverDnDestroy(solver);
    cublasDestroy(blas);
    cudaSetDevice(callers);
  }

  double* scratch_of(std::size_t doubles) {
    if (doubles > scratch_doubles) {
      cudaFree(std::exchange(scratch, nullptr));
      scratch_doubles = 0;
      tools::check(cudaMalloc(&scratch, sizeof(double) * doubles), "cudaMalloc");
      scratch_doubles = doubles;
    }
    return static_cast<double*>(scratch);
  }

  std::mutex mutex;  // Bodies on two threads can be given the same stream.
  int device = 0;
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  void* scratch = nullptr;
  std::size_t scratch_doubles = 0;
  std::vector<std::byte> host_scratch;
};

class CudaKernels final : public Kernels {
 public:
  void multiply(Stream stream, Tile a, Tile b, Tile c) override {
    add_product(stream, CUBLAS_OP_N, one, a, b, c);
  }
  void subtract_product(Stream stream, Tile a, Tile b, Tile c) override {
    add_product(stream, CUBLAS_OP_T, minus_one, a, b, c);
  }

  void subtract_square(Stream stream, Tile a, Tile c) override {
    call(stream, "cublasDsyrk", [&](Toolkit& kit) {
      return cublasDsyrk(kit.blas, lower, CUBLAS_OP_N, c.rows, a.columns, &minus_one, a.data, a.stride, &one,
                         c.data, c.stride);
    });
  }

  void solve(Stream stream, Tile l, Tile b) override {
    call(stream, "cublasDtrsm", [&](Toolkit& kit) {
      return cublasDtrsm(kit.blas, CUBLAS_SIDE_RIGHT, lower, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, b.rows,
                         b.columns, &one, l.data, l.stride, b.data, b.stride);
    });
  }

  // Reading `info` would need a wait. A tile that is not positive definite shows in the residual.
  void factor(Stream stream, Tile a) override {
    if (std::int64_t{a.stride} * a.columns > INT_MAX) return factor_huge(stream, a);
    call(stream, "cusolverDnDpotrf", [&](Toolkit& kit) {
      int doubles = 0;
      check_library(cusolverDnDpotrf_bufferSize(kit.solver, lower, a.rows, a.data, a.stride, &doubles),
                    "cusolverDnDpotrf_bufferSize");
      double* scratch = kit.scratch_of(doubles + 1);
      int* info = reinterpret_cast<int*>(scratch + doubles);
      return cusolverDnDpotrf(kit.solver, lower, a.rows, a.data, a.stride, scratch, doubles, info);
    });
  }

 private:
  // cusolverDnDpotrf counts elements in 32 bits.
  void factor_huge(Stream stream, Tile a) {
    call(stream, "cusolverDnXpotrf", [&](Toolkit& kit) {
      std::size_t device_bytes = 0;
      std::size_t host_bytes = 0;
      check_library(cusolverDnXpotrf_bufferSize(kit.solver, nullptr, lower, a.rows, CUDA_R_64F, a.data,
                                                a.stride, CUDA_R_64F, &device_bytes, &host_bytes),
                    "cusolverDnXpotrf_bufferSize");
      const std::size_t doubles = footprint(device_bytes) / sizeof(double);
      double* scratch = kit.scratch_of(doubles + 1);
      kit.host_scratch.resize(std::max(kit.host_scratch.size(), host_bytes));
      return cusolverDnXpotrf(kit.solver, nullptr, lower, a.rows, CUDA_R_64F, a.data, a.stride, CUDA_R_64F,
                              scratch, device_bytes, kit.host_scratch.data(), host_bytes,
                              reinterpret_cast<int*>(scratch + doubles));
    });
  }

  template <class Call>
  void call(Stream stream, std::string_view name, Call queue) {
    std::unique_lock all(mutex_);
    Toolkit& kit = toolkits_.try_emplace(stream.handle, stream).first->second;
    all.unlock();
    const std::lock_guard own(kit.mutex);
    check_library(queue(kit), name);
  }

  void add_product(Stream stream, cublasOperation_t b_is, double sign, Tile a, Tile b, Tile c) {
    call(stream, "cublasDgemm", [&](Toolkit& kit) {
      return cublasDgemm(kit.blas, CUBLAS_OP_N, b_is, c.rows, c.columns, a.columns, &sign, a.data, a.stride,
                         b.data, b.stride, &one, c.data, c.stride);
    });
  }

  std::mutex mutex_;
  std::map<void*, Toolkit> toolkits_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels() { return std::make_unique<CudaKernels>(); }

}  // namespace sluice::dense

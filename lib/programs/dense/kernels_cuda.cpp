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

// The handles of one stream. Sharing them between streams would be a race.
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
    cusolverDnDestroy(solver);
    cublasDestroy(blas);
    cudaSetDevice(callers);
  }

  std::mutex mutex;  // Bodies on two threads can be given the same stream.
  int device = 0;
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  std::vector<std::byte> host_scratch;
};

// cusolverDnDpotrf counts elements in 32 bits.
bool is_huge(Tile a) noexcept { return std::int64_t{a.stride} * a.columns > INT_MAX; }

struct Needs {
  [[nodiscard]] std::size_t with_info_bytes() const noexcept { return alignment_bytes + device_bytes; }

  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
};

Needs needs_to_factor(const Toolkit& kit, Tile a) {
  Needs needs;
  if (is_huge(a)) {
    check_library(cusolverDnXpotrf_bufferSize(kit.solver, nullptr, lower, a.rows, CUDA_R_64F, a.data,
                                              a.stride, CUDA_R_64F, &needs.device_bytes, &needs.host_bytes),
                  "cusolverDnXpotrf_bufferSize");
    return needs;
  }
  int doubles = 0;
  check_library(cusolverDnDpotrf_bufferSize(kit.solver, lower, a.rows, a.data, a.stride, &doubles),
                "cusolverDnDpotrf_bufferSize");
  return {.device_bytes = sizeof(double) * doubles};
}

class CudaKernels final : public Kernels {
 public:
  void multiply(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CUBLAS_OP_N, one, a, b, c);
  }
  void subtract_product(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CUBLAS_OP_T, minus_one, a, b, c);
  }

  void subtract_square(const Launch& on, Tile a, Tile c) override {
    call(on.stream(), "cublasDsyrk", [&](Toolkit& kit) {
      return cublasDsyrk(kit.blas, lower, CUBLAS_OP_N, c.rows, a.columns, &minus_one, a.data, a.stride, &one,
                         c.data, c.stride);
    });
  }

  void solve(const Launch& on, Tile l, Tile b) override {
    call(on.stream(), "cublasDtrsm", [&](Toolkit& kit) {
      return cublasDtrsm(kit.blas, CUBLAS_SIDE_RIGHT, lower, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, b.rows,
                         b.columns, &one, l.data, l.stride, b.data, b.stride);
    });
  }

  // The default stream's toolkit is that of the current card. No tile is read.
  std::size_t factor_workspace_bytes(int side) override {
    double unread = 0;
    std::size_t size_bytes = 0;
    call({}, "asking for a workspace", [&](Toolkit& kit) {
      size_bytes = needs_to_factor(kit, {&unread, side, side, side}).with_info_bytes();
      return 0;
    });
    return size_bytes;
  }

  // Reading `info` would need a wait. A tile that is not positive definite shows in the residual.
  void factor(const Launch& on, Tile a, std::span<std::byte> workspace) override {
    call(on.stream(), is_huge(a) ? "cusolverDnXpotrf" : "cusolverDnDpotrf", [&](Toolkit& kit) {
      const Needs needs = needs_to_factor(kit, a);
      if (needs.with_info_bytes() > workspace.size()) {
        throw Error(Code::task_failed, "this card needs a larger workspace than the first card did");
      }
      auto* info = reinterpret_cast<int*>(workspace.data());
      auto* scratch = reinterpret_cast<double*>(workspace.data() + alignment_bytes);
      if (!is_huge(a)) {
        return cusolverDnDpotrf(kit.solver, lower, a.rows, a.data, a.stride, scratch,
                                static_cast<int>(needs.device_bytes / sizeof(double)), info);
      }
      kit.host_scratch.resize(std::max(kit.host_scratch.size(), needs.host_bytes));
      return cusolverDnXpotrf(kit.solver, nullptr, lower, a.rows, CUDA_R_64F, a.data, a.stride, CUDA_R_64F,
                              scratch, needs.device_bytes, kit.host_scratch.data(), needs.host_bytes, info);
    });
  }

 private:
  template <class Call>
  void call(Stream stream, std::string_view name, Call queue) {
    std::unique_lock all(mutex_);
    Toolkit& kit = toolkits_.try_emplace(stream.handle, stream).first->second;
    all.unlock();
    const std::lock_guard own(kit.mutex);
    check_library(queue(kit), name);
  }

  void add_product(const Launch& on, cublasOperation_t b_is, double sign, Tile a, Tile b, Tile c) {
    call(on.stream(), "cublasDgemm", [&](Toolkit& kit) {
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

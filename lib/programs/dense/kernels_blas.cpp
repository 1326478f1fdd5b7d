#include <cblas.h>

#include "dense/kernels.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): LAPACK's name.
extern "C" void dpotrf_(const char* triangle, const int* n, double* a, const int* stride, int* info,
                        std::size_t);

namespace sluice::dense {
namespace {

class BlasKernels final : public Kernels {
 public:
  explicit BlasKernels(tools::Kind kind) : kind_(kind) {}

  void multiply(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CblasNoTrans, 1, a, b, c);
  }
  void subtract_product(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CblasTrans, -1, a, b, c);
  }

  void subtract_square(const Launch& on, Tile a, Tile c) override {
    tools::launch(kind_, on.stream(), [=] {
      cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, c.rows, a.columns, -1, a.data, a.stride, 1, c.data,
                  c.stride);
    });
  }

  void solve(const Launch& on, Tile l, Tile b) override {
    tools::launch(kind_, on.stream(), [=] {
      cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, b.rows, b.columns, 1,
                  l.data, l.stride, b.data, b.stride);
    });
  }

  std::size_t factor_workspace_bytes(int /*side*/) override { return 0; }
  void factor(const Launch& on, Tile a, std::span<std::byte> /*workspace*/) override {
    tools::launch(kind_, on.stream(), [=] {
      int info = 0;
      dpotrf_("L", &a.rows, a.data, &a.stride, &info, 1);
      if (info != 0) throw Error(Code::task_failed, "a tile is not positive definite");
    });
  }

 private:
  void add_product(const Launch& on, CBLAS_TRANSPOSE b_is, double sign, Tile a, Tile b, Tile c) const {
    tools::launch(kind_, on.stream(), [=] {
      cblas_dgemm(CblasColMajor, CblasNoTrans, b_is, c.rows, c.columns, a.columns, sign, a.data, a.stride,
                  b.data, b.stride, 1, c.data, c.stride);
    });
  }

  tools::Kind kind_;
};

}  // namespace

std::unique_ptr<Kernels> make_kernels(tools::Kind kind) {
#ifdef SLUICE_HAS_CUDA
  if (kind == tools::Kind::cuda) return make_cuda_kernels();
#endif
  openblas_set_num_threads(1);  // The device may need every core, and its streams are the parallelism.
#ifdef SLUICE_HAS_CLBLAST
  if (kind == tools::Kind::opencl) return make_opencl_kernels();
#endif
  if (kind == tools::Kind::opencl) {
    throw Error(Code::unavailable, "this program was built without CLBlast, which it needs on OpenCL");
  }
  return std::make_unique<BlasKernels>(kind);
}

}  // namespace sluice::dense

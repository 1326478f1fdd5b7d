#include <cblas.h>

#include "dense/kernels.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): LAPACK's name.
extern "C" void dpotrf_(const char* triangle, const int* n, double* a, const int* stride, int* info,
                        std::size_t);

namespace sluice::dense {
namespace {

class BlasKernels final : public Kernels {
 public:
  // The device's streams are the parallelism.
  explicit BlasKernels(tools::Kind kind) : kind_(kind) { openblas_set_num_threads(1); }

  void multiply(Stream stream, Tile a, Tile b, Tile c) override {
    add_product(stream, CblasNoTrans, 1, a, b, c);
  }
  void subtract_product(Stream stream, Tile a, Tile b, Tile c) override {
    add_product(stream, CblasTrans, -1, a, b, c);
  }

  void subtract_square(Stream stream, Tile a, Tile c) override {
    tools::launch(kind_, stream, [=] {
      cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, c.rows, a.columns, -1, a.data, a.stride, 1, c.data,
                  c.stride);
    });
  }

  void solve(Stream stream, Tile l, Tile b) override {
    tools::launch(kind_, stream, [=] {
      cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, b.rows, b.columns, 1,
                  l.data, l.stride, b.data, b.stride);
    });
  }

  std::size_t factor_workspace_bytes(int /*side*/) override { return 0; }
  void factor(Stream stream, Tile a, std::span<std::byte> /*workspace*/) override {
    tools::launch(kind_, stream, [=] {
      int info = 0;
      dpotrf_("L", &a.rows, a.data, &a.stride, &info, 1);
      if (info != 0) throw Error(Code::task_failed, "a tile is not positive definite");
    });
  }

 private:
  void add_product(Stream stream, CBLAS_TRANSPOSE b_is, double sign, Tile a, Tile b, Tile c) const {
    tools::launch(kind_, stream, [=] {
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
  return std::make_unique<BlasKernels>(kind);
}

}  // namespace sluice::dense

// The four tile kernels of GEMM and Cholesky. Each queues its work on the launch's stream and returns.
#pragma once

#include <memory>
#include <span>

#include "common/hardware.hpp"

namespace sluice::dense {

// Column-major.
struct Tile {
  double* data;
  int rows;
  int columns;
  int stride;
};

class Kernels {
 public:
  virtual ~Kernels() = default;

  // c += a b
  virtual void multiply(const Launch& on, Tile a, Tile b, Tile c) = 0;
  // c -= a bᵀ
  virtual void subtract_product(const Launch& on, Tile a, Tile b, Tile c) = 0;
  // c -= a aᵀ, in the lower triangle
  virtual void subtract_square(const Launch& on, Tile a, Tile c) = 0;
  // b = b l⁻ᵀ
  virtual void solve(const Launch& on, Tile l, Tile b) = 0;
  // a = l, where l lᵀ = a
  virtual void factor(const Launch& on, Tile a, std::span<std::byte> workspace) = 0;
  // The device memory that factor() needs for a packed tile of this side.
  virtual std::size_t factor_workspace_bytes(int side) = 0;
};

// OpenBLAS for host and simulated devices; cuBLAS and cuSOLVER for CUDA; CLBlast for OpenCL.
// They are thread-safe. Throws Error if this build lacks them.
std::unique_ptr<Kernels> make_kernels(tools::Kind kind);
std::unique_ptr<Kernels> make_cuda_kernels();
std::unique_ptr<Kernels> make_opencl_kernels();

}  // namespace sluice::dense

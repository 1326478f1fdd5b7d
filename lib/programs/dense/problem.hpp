// A computation on ordinary column-major matrices, cut into tiles and recorded as a graph.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dense/file_matrix.hpp"
#include "dense/kernels.hpp"
#include "sluice/graph.hpp"

namespace sluice::dense {

using Vector = std::vector<double>;

struct Matrix {
  // Entries are uniform in (-0.5, 0.5).
  Matrix(int size, unsigned seed);

  [[nodiscard]] double* data() const noexcept { return reinterpret_cast<double*>(pages.data()); }
  [[nodiscard]] double& at(int row, int column) const noexcept {
    return data()[static_cast<std::size_t>(column) * n + row];
  }

  int n;
  tools::Pages pages;
};

class Problem {
 public:
  // Called with a task's tiles, in the order of its accesses.
  using Kernel = std::function<void(const Launch&, std::span<const Tile>)>;
  struct TileAccess {
    const Matrix& matrix;
    int row;
    int column;
    Mode mode;
  };

  // `flops_per_second` is a guess at the device's rate, from which tasks get their costs.
  Problem(int n, int tile, double flops_per_second)
      : n_(n), tile_(std::min(tile, n)), flops_per_second_(flops_per_second) {}

  [[nodiscard]] int n() const noexcept { return n_; }
  [[nodiscard]] int tiles() const noexcept { return (n_ + tile_ - 1) / tile_; }
  [[nodiscard]] int side_of(int tile) const noexcept { return std::min(tile_, n_ - tile * tile_); }
  Matrix& add_matrix(char name);
  // The problem's only matrix, whose entries are in `file`. What it returns only names its tiles.
  Matrix& add_matrix_in(const std::string& folder, char name);
  // `flops` is in units of the tile's side cubed.
  void add_task(std::string name, double flops, std::initializer_list<TileAccess> accesses, Kernel kernel,
                std::size_t workspace_bytes = 0);

  // Pins the matrices and wraps their tiles, in the order of the graph's data.
  [[nodiscard]] std::vector<Data> wrap(Context& context) const;
  [[nodiscard]] std::size_t data_bytes() const;
  [[nodiscard]] std::size_t tile_bytes() const noexcept { return footprint(sizeof(double) * tile_ * tile_); }
  [[nodiscard]] const Matrix& matrix(std::size_t index) const { return matrices_[index].matrix; }

  graph::Graph graph;
  std::optional<FileMatrix> file;
  double flops = 0;
  // Once the results are home: the relative error in the result's product with a random vector.
  std::function<double()> residual;

 private:
  struct Named {
    Matrix matrix;
    char name;
    std::vector<std::optional<graph::DataId>> ids;
  };

  graph::DataId tile_of(const TileAccess& access);

  int n_;
  int tile_;
  double flops_per_second_;
  std::deque<Named> matrices_;
  std::vector<Tile> homes_;  // By DataId, as is the next.
  std::vector<std::uint64_t> offsets_in_file_;
};

using Recorder = void (*)(Problem&, Kernels&);
// A = L Lᵀ, in the lower triangle.
void record_cholesky(Problem& problem, Kernels& kernels);
// The same, with the matrix in a file in `folder`.
void record_cholesky_in_file(Problem& problem, Kernels& kernels, const std::string& folder);
// C += A B.
void record_gemm(Problem& problem, Kernels& kernels);

struct Algorithm {
  Recorder record;
  int matrices;
  double flops_per_cube;  // Of the matrices' side.
  void (*record_in_file)(Problem&, Kernels&, const std::string& folder) = nullptr;
};
inline constexpr Algorithm cholesky{record_cholesky, 1, 1.0 / 3, record_cholesky_in_file};
inline constexpr Algorithm gemm{record_gemm, 3, 2};

constexpr bool is_accurate(double residual) noexcept { return residual < 1e-12; }

// Uniform in (-0.5, 0.5).
void fill_randomly(std::span<double> values, unsigned seed);
Vector random_vector(int n);
double relative_error(const Vector& found, const Vector& wanted);

}  // namespace sluice::dense

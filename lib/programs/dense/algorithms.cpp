// The textbook loops. Nothing here knows how much memory there is.
#include <cblas.h>

#include <cmath>

#include "dense/problem.hpp"

namespace sluice::dense {
namespace {

using Tiles = std::span<const Tile>;
constexpr Mode in = Mode::read;
constexpr Mode in_out = Mode::update;

// m x + y
Vector product(const Matrix& m, const Vector& x, Vector y) {
  cblas_dgemv(CblasColMajor, CblasNoTrans, m.n, m.n, 1, m.data(), m.n, x.data(), 1, 1, y.data(), 1);
  return y;
}

void add_cholesky_tasks(Problem& problem, Kernels& kernels, const Matrix& a) {
  for (int k = 0; k < problem.tiles(); ++k) {
    const std::size_t workspace_bytes = kernels.factor_workspace_bytes(problem.side_of(k));
    const auto factor = [&kernels, workspace_bytes](const Launch& on, Tiles t) {
      kernels.factor(on, t[0], {on.workspace<std::byte>(), workspace_bytes});
    };
    problem.add_task("potrf", 1.0 / 3, {{a, k, k, in_out}}, factor, workspace_bytes);
    for (int i = k + 1; i < problem.tiles(); ++i) {
      problem.add_task("trsm", 1, {{a, k, k, in}, {a, i, k, in_out}},
                       [&](const Launch& on, Tiles t) { kernels.solve(on, t[0], t[1]); });
    }
    for (int i = k + 1; i < problem.tiles(); ++i) {
      problem.add_task("syrk", 1, {{a, i, k, in}, {a, i, i, in_out}},
                       [&](const Launch& on, Tiles t) { kernels.subtract_square(on, t[0], t[1]); });
      for (int j = k + 1; j < i; ++j) {
        problem.add_task("gemm", 2, {{a, i, k, in}, {a, j, k, in}, {a, i, j, in_out}},
                         [&](const Launch& on, Tiles t) { kernels.subtract_product(on, t[0], t[1], t[2]); });
      }
    }
  }
  problem.flops = cholesky.flops_per_cube * std::pow(problem.n(), 3);
}

}  // namespace

void record_cholesky(Problem& problem, Kernels& kernels) {
  const Matrix& a = problem.add_matrix('A');
  for (int i = 0; i < a.n; ++i) a.at(i, i) += a.n;  // Which makes it positive definite.

  add_cholesky_tasks(problem, kernels, a);
  const Vector x = random_vector(a.n);
  Vector wanted(a.n);
  cblas_dsymv(CblasColMajor, CblasLower, a.n, 1, a.data(), a.n, x.data(), 1, 0, wanted.data(), 1);
  problem.residual = [&a, x, wanted] {
    Vector found = x;
    for (const CBLAS_TRANSPOSE l_is : {CblasTrans, CblasNoTrans}) {
      cblas_dtrmv(CblasColMajor, CblasLower, l_is, CblasNonUnit, a.n, a.data(), a.n, found.data(), 1);
    }
    return relative_error(found, wanted);
  };
}

void record_cholesky_in_file(Problem& problem, Kernels& kernels, const std::string& folder) {
  add_cholesky_tasks(problem, kernels, problem.add_matrix_in(folder, 'A'));
  const FileMatrix& a = *problem.file;
  const Vector x = random_vector(problem.n());
  problem.residual = [&a, x, wanted = a.product(x)] {
    return relative_error(a.product_of_factors(x), wanted);
  };
}

void record_gemm(Problem& problem, Kernels& kernels) {
  const Matrix& a = problem.add_matrix('A');
  const Matrix& b = problem.add_matrix('B');
  const Matrix& c = problem.add_matrix('C');

  for (int i = 0; i < problem.tiles(); ++i) {
    for (int j = 0; j < problem.tiles(); ++j) {
      for (int k = 0; k < problem.tiles(); ++k) {
        problem.add_task("gemm", 2, {{a, i, k, in}, {b, k, j, in}, {c, i, j, in_out}},
                         [&](const Launch& on, Tiles t) { kernels.multiply(on, t[0], t[1], t[2]); });
      }
    }
  }

  problem.flops = gemm.flops_per_cube * std::pow(a.n, 3);
  const Vector x = random_vector(a.n);
  const Vector zero(a.n);
  problem.residual = [&c, x, zero, wanted = product(a, product(b, x, zero), product(c, x, zero))] {
    return relative_error(product(c, x, zero), wanted);
  };
}

}  // namespace sluice::dense

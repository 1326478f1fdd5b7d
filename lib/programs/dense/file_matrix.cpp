#include "dense/file_matrix.hpp"

#include <cblas.h>

#include <algorithm>

#include "dense/problem.hpp"

namespace sluice::dense {
namespace {

// y += t x, or tᵀ x
void add_product(const Tile& t, CBLAS_TRANSPOSE t_is, const double* x, double* y) {
  cblas_dgemv(CblasColMajor, t_is, t.rows, t.columns, 1, t.data, t.stride, x, 1, 1, y, 1);
}

void clear_above_diagonal(const Tile& t) {
  for (int column = 1; column < t.columns; ++column) {
    std::fill_n(t.data + std::ptrdiff_t{column} * t.stride, column, 0);
  }
}

}  // namespace

template <class Visit>
void FileMatrix::for_each_tile(Mode mode, Visit visit) const {
  Vector entries;
  for (int row = 0; row < n_; row += tile_) {
    for (int column = 0; column <= row; column += tile_) {
      const int rows = std::min(tile_, n_ - row);
      const int columns = std::min(tile_, n_ - column);
      entries.resize(static_cast<std::size_t>(rows) * columns);
      const std::uint64_t offset = offset_of(row / tile_, column / tile_);
      if (reads(mode)) file_.read(offset, std::as_writable_bytes(std::span(entries)));
      visit(row, column, Tile{entries.data(), rows, columns, rows});
      if (writes(mode)) file_.write(offset, std::as_bytes(std::span(entries)));
    }
  }
}

FileMatrix::FileMatrix(const std::string& folder, int n, int tile) : file_(folder), n_(n), tile_(tile) {
  unsigned seed = 0;
  for_each_tile(Mode::write, [&](int row, int column, const Tile& t) {
    fill_randomly({t.data, static_cast<std::size_t>(t.rows) * t.columns}, ++seed);
    for (std::ptrdiff_t i = 0; row == column && i < t.rows; ++i) t.data[i * t.stride + i] += n;
  });
}

std::uint64_t FileMatrix::offset_of(int row, int column) const noexcept {
  const auto tiles_before = static_cast<std::uint64_t>(row) * (row + 1) / 2 + column;
  return tiles_before * sizeof(double) * tile_ * tile_;
}

Vector FileMatrix::product(const Vector& x) const {
  Vector y(x.size());
  for_each_tile(Mode::read, [&](int row, int column, const Tile& t) {
    if (row == column) {
      return cblas_dsymv(CblasColMajor, CblasLower, t.rows, 1, t.data, t.stride, &x[row], 1, 1, &y[row], 1);
    }
    add_product(t, CblasNoTrans, &x[column], &y[row]);
    add_product(t, CblasTrans, &x[row], &y[column]);
  });
  return y;
}

Vector FileMatrix::product_of_factors(const Vector& x) const {
  Vector halfway(x.size());
  for_each_tile(Mode::read, [&](int row, int column, const Tile& t) {
    if (row == column) clear_above_diagonal(t);
    add_product(t, CblasTrans, &x[row], &halfway[column]);
  });
  Vector y(x.size());
  for_each_tile(Mode::read, [&](int row, int column, const Tile& t) {
    if (row == column) clear_above_diagonal(t);
    add_product(t, CblasNoTrans, &halfway[column], &y[row]);
  });
  return y;
}

}  // namespace sluice::dense

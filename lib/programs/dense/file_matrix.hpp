#pragma once

#include <string>
#include <vector>

#include "common/scratch_file.hpp"
#include "dense/kernels.hpp"

namespace sluice::dense {

// The lower triangle of a symmetric, positive definite matrix, tile by tile in a file. No more than one tile
// of it is ever in this object's memory. Throws Error.
class FileMatrix {
 public:
  FileMatrix(const std::string& folder, int n, int tile);

  [[nodiscard]] std::string path() const { return file_.path(); }
  // By the tile's row and column.
  [[nodiscard]] std::uint64_t offset_of(int row, int column) const noexcept;

  // A x, while the file has A, and then L Lᵀ x, once it has L.
  [[nodiscard]] std::vector<double> product(const std::vector<double>& x) const;
  [[nodiscard]] std::vector<double> product_of_factors(const std::vector<double>& x) const;

 private:
  // Calls `visit` with each tile's first row and column in the matrix, and its entries.
  template <class Visit>
  void for_each_tile(Mode mode, Visit visit) const;

  tools::ScratchFile file_;
  int n_;
  int tile_;
};

}  // namespace sluice::dense

#include "dense/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace sluice::dense {

void fill_randomly(std::span<double> values, unsigned seed) {
  std::mt19937_64 random(seed);
  for (double& value : values) value = std::ldexp(static_cast<double>(random() >> 11U), -53) - 0.5;
}

Matrix::Matrix(int size, unsigned seed) : n(size), pages(sizeof(double) * n * n) {
  fill_randomly({data(), static_cast<std::size_t>(n) * n}, seed);
}

Matrix& Problem::add_matrix(char name) {
  const auto count = static_cast<std::size_t>(tiles()) * tiles();
  matrices_.push_back({Matrix(n_, name), name, std::vector<std::optional<graph::DataId>>(count)});
  return matrices_.back().matrix;
}

Matrix& Problem::add_matrix_in(const std::string& folder, char name) {
  file.emplace(folder, n_, tile_);
  const auto count = static_cast<std::size_t>(tiles()) * tiles();
  matrices_.push_back({Matrix(0, name), name, std::vector<std::optional<graph::DataId>>(count)});
  return matrices_.back().matrix;
}

graph::DataId Problem::tile_of(const TileAccess& access) {
  Named& named =
      *std::ranges::find(matrices_, &access.matrix, [](const Named& each) { return &each.matrix; });
  std::optional<graph::DataId>& id =
      named.ids[static_cast<std::size_t>(access.column) * tiles() + access.row];
  if (!id) {
    const int row = access.row * tile_;
    const int column = access.column * tile_;
    const Tile home{file ? nullptr : &access.matrix.at(row, column), std::min(tile_, n_ - row),
                    std::min(tile_, n_ - column), n_};
    homes_.push_back(home);
    if (file) offsets_in_file_.push_back(file->offset_of(access.row, access.column));
    id = graph.add_data({sizeof(double) * home.rows * home.columns,
                         fmt::format("{}({},{})", named.name, access.row, access.column)});
  }
  return *id;
}

void Problem::add_task(std::string name, double flops_per_cube, std::initializer_list<TileAccess> accesses,
                       Kernel kernel, std::size_t workspace_bytes) {
  graph::Task task{.name = std::move(name), .workspace_bytes = workspace_bytes};
  std::vector<Tile> shapes;
  for (const TileAccess& access : accesses) {
    task.accesses.push_back({tile_of(access), access.mode});
    shapes.push_back(homes_[static_cast<std::size_t>(task.accesses.back().data)]);
  }
  task.cost =
      std::chrono::nanoseconds(std::llround(flops_per_cube * std::pow(tile_, 3) / flops_per_second_ * 1e9));
  task.device_body = [shapes, kernel = std::move(kernel)](const Launch& on) {
    std::vector<Tile> packed = shapes;
    for (std::size_t flow = 0; flow < packed.size(); ++flow) {
      packed[flow].data = on.data<double>(flow);
      packed[flow].stride = packed[flow].rows;
    }
    kernel(on, packed);
  };
  graph.add_task(std::move(task));
}

std::vector<Data> Problem::wrap(Context& context) const {
  std::vector<Data> data;
  for (const std::uint64_t offset : offsets_in_file_) {
    const graph::Datum& tile = graph.data[data.size()];
    data.push_back(
        context.wrap_file(file->path(), offset, tile.size_bytes, FileAccess::read_write, tile.name));
  }
  if (file) return data;
  // What cannot be pinned is staged.
  for (const Named& named : matrices_) {
    static_cast<void>(context.pin(named.matrix.data(), named.matrix.pages.size()));
  }
  for (const Tile& home : homes_) {
    const Pitched layout{sizeof(double) * home.rows, static_cast<std::size_t>(home.columns),
                         sizeof(double) * home.stride};
    data.push_back(context.wrap(home.data, layout, graph.data[data.size()].name));
  }
  return data;
}

std::size_t Problem::data_bytes() const {
  std::size_t total = 0;
  for (const graph::Datum& datum : graph.data) total += footprint(datum.size_bytes);
  return total;
}

Vector random_vector(int n) {
  Vector x(n);
  fill_randomly(x, 0);
  return x;
}

double relative_error(const Vector& found, const Vector& wanted) {
  double error = 0;
  double norm = 0;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    error = std::hypot(error, found[index] - wanted[index]);
    norm = std::hypot(norm, wanted[index]);
  }
  return error / norm;
}

}  // namespace sluice::dense

#include "common/workloads.hpp"

namespace sluice::tools {
namespace {

using graph::Access;
using graph::DataId;

class Grid {
 public:
  Grid(graph::Graph& graph, int tiles, std::size_t tile_bytes)
      : first_(static_cast<int>(graph.data.size())), tiles_(tiles) {
    for (int index = 0; index < tiles * tiles; ++index) graph.add_data({tile_bytes});
  }
  DataId operator()(int row, int column) const { return static_cast<DataId>(first_ + row * tiles_ + column); }

 private:
  int first_;
  int tiles_;
};

void add_empty_task(graph::Graph& graph, std::vector<Access> accesses, std::chrono::nanoseconds cost = {}) {
  graph.add_task({.accesses = std::move(accesses), .device_body = [](const Launch&) {}, .cost = cost});
}

}  // namespace

graph::Graph cholesky_graph(int tiles, std::size_t tile_bytes, std::chrono::nanoseconds gemm_cost) {
  graph::Graph graph;
  const Grid a(graph, tiles, tile_bytes);
  for (int k = 0; k < tiles; ++k) {
    add_empty_task(graph, {update(a(k, k))}, gemm_cost / 6);
    for (int i = k + 1; i < tiles; ++i) {
      add_empty_task(graph, {read(a(k, k)), update(a(i, k))}, gemm_cost / 2);
    }
    for (int i = k + 1; i < tiles; ++i) {
      add_empty_task(graph, {read(a(i, k)), update(a(i, i))}, gemm_cost / 2);
      for (int j = k + 1; j < i; ++j) {
        add_empty_task(graph, {read(a(i, k)), read(a(j, k)), update(a(i, j))}, gemm_cost);
      }
    }
  }
  return graph;
}

graph::Graph gemm_graph(int tiles, std::size_t tile_bytes, std::chrono::nanoseconds gemm_cost) {
  graph::Graph graph;
  const Grid a(graph, tiles, tile_bytes);
  const Grid b(graph, tiles, tile_bytes);
  const Grid c(graph, tiles, tile_bytes);
  for (int i = 0; i < tiles; ++i) {
    for (int j = 0; j < tiles; ++j) {
      for (int k = 0; k < tiles; ++k) {
        add_empty_task(graph, {read(a(i, k)), read(b(k, j)), update(c(i, j))}, gemm_cost);
      }
    }
  }
  return graph;
}

graph::Graph stencil_graph(int tiles, std::size_t tile_bytes, int sweeps) {
  graph::Graph graph;
  Grid from(graph, tiles, tile_bytes);
  Grid to(graph, tiles, tile_bytes);
  for (int sweep = 0; sweep < sweeps; ++sweep, std::swap(from, to)) {
    for (int i = 0; i < tiles; ++i) {
      for (int j = 0; j < tiles; ++j) {
        add_empty_task(graph, {read(from(i, j)), read(from(std::max(i - 1, 0), j)),
                               read(from(std::min(i + 1, tiles - 1), j)), read(from(i, std::max(j - 1, 0))),
                               read(from(i, std::min(j + 1, tiles - 1))), write(to(i, j))});
      }
    }
  }
  return graph;
}

}  // namespace sluice::tools

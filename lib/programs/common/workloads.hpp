// Graphs for tests and benchmarks. Their bodies are empty.
#pragma once

#include <chrono>
#include <cstdint>

#include "sluice/graph.hpp"

namespace sluice::tools {

// The textbook loops. `gemm_cost` is what one tile product takes.
graph::Graph cholesky_graph(int tiles, std::size_t tile_bytes, std::chrono::nanoseconds gemm_cost = {});
graph::Graph gemm_graph(int tiles, std::size_t tile_bytes, std::chrono::nanoseconds gemm_cost = {});
// Sweeps of a five-point stencil between two square grids of tiles.
graph::Graph stencil_graph(int tiles, std::size_t tile_bytes, int sweeps);

}  // namespace sluice::tools

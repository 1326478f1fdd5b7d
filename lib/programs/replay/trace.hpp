// The trace format, which docs/reference/trace-format.md describes.
#pragma once

#include <cstddef>
#include <istream>
#include <string>
#include <vector>

#include "sluice/graph.hpp"

namespace sluice::tools {

struct TraceLimits {
  std::size_t data = 4'000'000;
  std::size_t tasks = 4'000'000;
  std::size_t accesses = 32'000'000;
  std::size_t name_bytes = 1024;
  std::size_t rows = 4'000'000;
};

struct Trace {
  graph::Graph graph;  // With no bodies.
  std::vector<std::size_t> line_of_task;
  std::string warning;  // The first, if there is any.
};

// Throws Error, with the line's number.
Trace read_trace(std::istream& input, const TraceLimits& limits = {});
// From a file, or with "-" from standard input.
Trace load_trace(const std::string& path);

}  // namespace sluice::tools

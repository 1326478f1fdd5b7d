#pragma once

#include <vector>

#include "graph/program.hpp"

namespace sluice::graph::detail {

// A chain is a run of tasks that update one datum, in which each task's only successor is the next. So the
// chains depend on each other without cycles, and nothing is lost by running each to its end once it has
// begun. They are numbered in the program order of their first tasks.
struct Chains {
  explicit Chains(const Program& program);

  [[nodiscard]] Index size() const noexcept { return tasks.size(); }

  std::vector<Index> of_task;
  std::vector<Index> step_of_task;  // Its index within its chain.
  Rows<Index> tasks;
  Rows<Index> inputs;   // The values that a chain reads and does not write over.
  Rows<Index> readers;  // The other way round.
  Rows<Index> predecessors;
  Rows<Index> successors;
  std::vector<std::size_t> input_bytes;
  std::vector<std::size_t> resident_bytes;  // What it keeps on the device from its first task to its last.
};

}  // namespace sluice::graph::detail

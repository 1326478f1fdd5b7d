#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// A chain is a run of tasks that update one datum, in which each task's only successor is the next. So the
// chains depend on each other without cycles. They are numbered in the program order of their first tasks.
struct Chains {
  explicit Chains(const Program& program);

  [[nodiscard]] Index size() const noexcept { return tasks.size(); }

  Rows<Index> tasks;
  Rows<Index> predecessors;
  Rows<Index> successors;
};

}  // namespace sluice::graph::detail

// A graph as the compiler sees it: values and dependencies, with no names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// One datum of a task, with repeats merged.
struct Use {
  Index data;
  Index before;  // The value that it reads, or `none`.
  Index after;   // The value that it leaves: a new one if it writes.
  [[nodiscard]] bool writes() const noexcept { return before != after; }
};

// What a datum holds from one write to the next. Each datum's first value has the datum's own index.
struct Value {
  Index data;
  Index producer = none;
  bool is_result = false;  // The last value of a datum that is not temporary.
};

// Places are numbered with the devices first, and then the host.
struct Program {
  static constexpr Index any_device = none;

  // Throws TaskError.
  Program(const Graph& graph, Machine target, bool is_repeated = false);

  [[nodiscard]] Index tasks() const noexcept { return uses.size(); }
  [[nodiscard]] Index host() const noexcept { return static_cast<Index>(machine.capacity_bytes.size()); }
  [[nodiscard]] std::size_t bytes_of_value(Index value) const noexcept {
    return size_bytes[values[value].data];
  }
  [[nodiscard]] double copy_seconds(Index data) const noexcept {
    return static_cast<double>(size_bytes[data]) / machine.link_bytes_per_second;
  }

  Machine machine;
  bool repeats;
  std::vector<std::size_t> size_bytes;  // By datum.
  std::vector<Value> values;
  Rows<Use> uses;  // By task, as are the rest.
  Rows<Index> predecessors;
  Rows<Index> successors;
  std::vector<Index> required_place;
  std::vector<double> seconds;
};

// Which task runs when, and where.
struct Schedule {
  std::vector<Index> order;
  std::vector<Index> place;  // By task.
  double rough_seconds = 0;  // With loads as early as can be, and no limit on memory.
  bool operator==(const Schedule&) const = default;
};

inline bool gives_hints(Policy policy) noexcept {
  return policy == Policy::hints || policy == Policy::reorder;
}

std::string describe(const Graph& graph, TaskId task);
// Success if `plan` has a step for each task of `graph`, with the task's own accesses.
Status check_plan(const Graph& graph, const Plan& plan);

}  // namespace sluice::graph::detail

// A graph as the compiler sees it: values and dependencies, with no names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

inline constexpr std::size_t largest_size_bytes = std::size_t{1} << 56U;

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

// How much of a program a graph is.
enum class Extent : std::uint8_t {
  whole,
  one_round,  // Of a loop.
  window,     // A stretch of it, at whose start even temporaries may have values.
  window_on_loop,
};

constexpr bool is_window(Extent extent) noexcept { return extent >= Extent::window; }

// Places are numbered with the devices first, and then the host.
struct Program {
  static constexpr Index any_device = none;

  // The graph must need no lowering. Throws TaskError.
  Program(const Graph& graph, Machine target, Extent extent = Extent::whole);

  [[nodiscard]] Index tasks() const noexcept { return uses.size(); }
  [[nodiscard]] Index host() const noexcept { return static_cast<Index>(machine.capacity_bytes.size()); }
  [[nodiscard]] double copy_seconds(Index data) const noexcept {
    return static_cast<double>(size_bytes[data]) / machine.link_bytes_per_second;
  }

  [[nodiscard]] std::size_t largest_bytes(Index task) const noexcept {
    std::size_t largest = 0;
    for (const Use& use : uses[task]) largest = std::max(largest, size_bytes[use.data]);
    return largest;
  }
  // What a task is taken to cost when work is shared out, which is never nothing.
  [[nodiscard]] double work_seconds(Index task) const noexcept {
    constexpr double least_seconds = 2e-6;
    return std::max(seconds[task], least_seconds);
  }
  // The task that made the value that `use` reads, or `none`.
  [[nodiscard]] Index producer_for(const Use& use) const noexcept {
    return use.before == none ? none : values[use.before].producer;
  }

  Machine machine;
  bool repeats;
  bool is_window;
  std::vector<std::vector<Index>> residents;  // The data that each device has at the start.
  std::vector<std::size_t> size_bytes;        // By datum.
  std::vector<Value> values;
  Rows<Use> uses;  // By task, as are the rest.
  Rows<Index> predecessors;
  Rows<Index> successors;
  std::vector<Index> required_place;
  std::vector<std::size_t> workspace_bytes;  // As footprints.
  // With several devices and no costs, a task is taken to last as long as a copy of its largest datum.
  std::vector<double> seconds;
  bool has_costs = false;  // On a device.
  bool data_fit = false;   // All at once, on any one device.
};

// Whether a datum is too small, beside the largest of its task, to say where the task belongs.
constexpr bool is_minor(std::size_t size_bytes, std::size_t largest_bytes) noexcept {
  return size_bytes * 8 < largest_bytes;
}

// Which task runs when, and where.
struct Schedule {
  std::vector<Index> order;
  std::vector<Index> place;  // By task.
  bool operator==(const Schedule&) const = default;
};

inline bool gives_hints(Policy policy) noexcept {
  return policy == Policy::hints || policy == Policy::reorder;
}

std::string describe(const Graph& graph, TaskId task);
// These throw TaskError.
[[noreturn]] void refuse_task(const Graph& graph, Index task, Code code, std::string_view problem,
                              Error::Subject subject = {});
[[noreturn]] void refuse_unknown_datum(const Graph& graph, Index task);
// Success if `plan` has a step for each task of `graph`, with the task's own accesses.
Status check_plan(const Graph& graph, const Plan& plan);

}  // namespace sluice::graph::detail

#include "graph/offered_order.hpp"

#include <fmt/format.h>

#include "graph/phases.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {
namespace {

Order checked_permutation(const Graph& graph, std::span<const TaskId> order) {
  Order tasks;
  std::vector<bool> seen(graph.tasks.size());
  for (const TaskId id : order) {
    const Index task = tasks.emplace_back(static_cast<Index>(id));
    if (task >= seen.size()) {
      throw Error(Code::invalid_argument,
                  fmt::format("the offered order has task {}, which is not in the graph", task));
    }
    if (seen[task]) refuse_task(graph, task, Code::invalid_argument, "is in the offered order twice");
    seen[task] = true;
  }
  if (const auto missing = std::find(seen.begin(), seen.end(), false); missing != seen.end()) {
    refuse_task(graph, static_cast<Index>(missing - seen.begin()), Code::invalid_argument,
                "is not in the offered order");
  }
  return tasks;
}

}  // namespace

Order checked_order(const Graph& graph, std::span<const TaskId> order) {
  struct LastOffered {
    std::optional<Mode> mode;
    Index of_this_phase = none;
    Index of_earlier_phases = none;
  };
  Order tasks = checked_permutation(graph, order);
  const std::vector<Index> rank = ranks_in(tasks);
  const auto later = [&](Index a, Index b) { return a == none || (b != none && rank[b] > rank[a]) ? b : a; };
  std::vector<LastOffered> data(graph.data.size());
  for (Index task = 0; task < tasks.size(); ++task) {
    for (const Access& access : merged_accesses(graph.tasks[task])) {
      LastOffered& last = data[static_cast<Index>(access.data)];
      if (begins_phase(std::exchange(last.mode, access.mode), access.mode)) {
        last.of_earlier_phases = std::exchange(last.of_this_phase, none);
      }
      if (later(last.of_earlier_phases, task) != task) {
        refuse_task(graph, task, Code::invalid_argument,
                    fmt::format("is offered before {}, which it must follow",
                                describe(graph, TaskId{last.of_earlier_phases})));
      }
      last.of_this_phase = later(last.of_this_phase, task);
    }
  }
  return tasks;
}

}  // namespace sluice::graph::detail

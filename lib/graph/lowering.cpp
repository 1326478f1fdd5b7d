#include "graph/lowering.hpp"

#include <fmt/format.h>

#include "graph/phases.hpp"
#include "support/objections.hpp"

namespace sluice::graph::detail {
namespace {

// The first add of a phase stands for the others, where they must follow readers or have no value to read.
Mode lowered_mode(std::optional<Mode> previous, Mode mode, bool starts_blank) noexcept {
  if (mode == Mode::commute) return Mode::update;
  if (mode != Mode::add) return mode == Mode::read && previous == Mode::add ? Mode::update : mode;
  if (previous == Mode::read) return Mode::update;
  return !previous && starts_blank ? Mode::write : Mode::read;
}

void check_adds(const Graph& graph, Index task) {
  const auto merged = merged_accesses(graph.tasks[task]);
  for (const Access& access : graph.tasks[task].accesses) {
    if (static_cast<std::size_t>(access.data) >= graph.data.size()) refuse_unknown_datum(graph, task);
    if (access.mode != Mode::add) continue;
    if (std::ranges::lower_bound(merged, access.data, {}, &Access::data)->mode == Mode::add) continue;
    const std::string& name = graph[access.data].name;
    refuse_task(graph, task, Code::invalid_argument,
                fmt::format("cannot run: '{}' {}", name, sluice::detail::adds_and_more), {.datum = name});
  }
}

}  // namespace

bool needs_lowering(const Graph& graph) noexcept {
  return has_access(graph, Mode::commute) || has_access(graph, Mode::add);
}

Task outline_of(const Task& task) {
  return {.name = task.name,
          .device_body = task.device_body ? empty_body : nullptr,
          .host_body = task.host_body ? empty_body : nullptr,
          .cost = task.cost,
          .place = task.place,
          .workspace_bytes = task.workspace_bytes};
}

Graph lowered(const Graph& graph, const Order& order, Extent extent) {
  Graph plain{.data = graph.data};
  const std::vector<Index> rank = ranks_in(order);
  for (Datum& datum : plain.data) {
    const Index task = datum.freed_after ? static_cast<Index>(*datum.freed_after) : none;
    if (task < rank.size()) datum.freed_after = TaskId{rank[task]};
  }
  plain.tasks.reserve(order.size());
  std::vector<std::optional<Mode>> previous(graph.data.size());
  for (const Index index : order) {
    check_adds(graph, index);
    const Task& task = graph.tasks[index];
    Task& outline = plain.tasks.emplace_back(outline_of(task));
    for (const Access& access : task.accesses) {
      const bool starts_blank = graph[access.data].temporary && !is_window(extent);
      outline.accesses.push_back(
          {access.data, lowered_mode(previous[static_cast<Index>(access.data)], access.mode, starts_blank)});
    }
    for (const Access& access : merged_accesses(task)) {
      previous[static_cast<Index>(access.data)] = access.mode;
    }
  }
  return plain;
}

// The commands and prefetches for an add were meant for a value that it does not have.
Plan raised(Plan plan, const Graph& graph, const Order& order) {
  std::vector<bool> is_sum(graph.data.size());
  for (Step& step : plan.steps) {
    step.task = TaskId{order[static_cast<Index>(step.task)]};
    auto access = graph[step.task].accesses.begin();
    for (PlannedFlow& flow : step.flows) {
      flow.mode = (access++)->mode;
      if (flow.mode != Mode::add) continue;
      flow.push_out = PushOut::no;
      flow.discard_after = false;
      is_sum[static_cast<Index>(flow.data)] = true;
    }
  }
  for (Step& step : plan.steps) {
    std::erase_if(step.prefetches,
                  [&](const Prefetch& each) { return is_sum[static_cast<Index>(each.data)]; });
  }
  return plan;
}

}  // namespace sluice::graph::detail

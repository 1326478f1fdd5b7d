#include "graph/commuting.hpp"

#include "graph/lowering.hpp"
#include "graph/phases.hpp"
#include "graph/search/proposals.hpp"

namespace sluice::graph::detail {
namespace {

struct Relaxed {
  Graph graph;
  std::vector<Index> original;  // By task, and `none` for a junction.
};

Relaxed relax(const Graph& graph) {
  Relaxed relaxed{{.data = graph.data}, {}};
  std::vector<std::optional<Mode>> latest(graph.data.size());
  for (Index index = 0; index < graph.tasks.size(); ++index) {
    Task task = outline_of(graph.tasks[index]);
    for (const Access& access : merged_accesses(graph.tasks[index])) {
      const std::optional<Mode> previous =
          std::exchange(latest[static_cast<Index>(access.data)], access.mode);
      const bool starts_sum = !previous && access.mode == Mode::add;
      if (starts_sum || needs_junction(previous, access.mode)) {
        relaxed.graph.add_task({.accesses = {{access.data, starts_sum ? Mode::write : Mode::update}},
                                .device_body = empty_body,
                                .host_body = empty_body});
        relaxed.original.push_back(none);
      }
      task.accesses.push_back({access.data, is_shared(access.mode) ? Mode::read : access.mode});
    }
    relaxed.graph.add_task(std::move(task));
    relaxed.original.push_back(index);
  }
  return relaxed;
}

}  // namespace

std::optional<Order> commuting_order(const Graph& graph, const Machine& machine, Extent extent) {
  if (machine.capacity_bytes.empty() || !has_access(graph, Mode::commute)) return std::nullopt;
  const Relaxed relaxed = relax(graph);
  const Program program(relaxed.graph, machine, extent);
  if (program.data_fit && program.host() == 1) return std::nullopt;
  Budget budget(program);
  Field field(program, budget);
  field.enter(schedule_in(program, identity(program.tasks())));
  propose(program, budget, field);
  Order order;
  for (const Index task : field.leader().schedule->order) {
    if (relaxed.original[task] != none) order.push_back(relaxed.original[task]);
  }
  return std::ranges::is_sorted(order) ? std::nullopt : std::optional(std::move(order));
}

bool is_better(const Graph& graph, const Plan& rival, const Plan& plan) noexcept {
  const Prediction& ours = rival.prediction;
  const Prediction& theirs = plan.prediction;
  const bool has_costs =
      std::ranges::any_of(graph.tasks, [](const Task& task) { return task.cost.count() > 0; });
  if (has_costs && ours.duration && theirs.duration) {
    constexpr double about_as_quick = 1.02;
    if (*ours.duration > about_as_quick * *theirs.duration) return false;
    if (*theirs.duration > about_as_quick * *ours.duration) return true;
  }
  return ours.moved_bytes() < theirs.moved_bytes();
}

}  // namespace sluice::graph::detail

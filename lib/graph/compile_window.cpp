#include "graph/compile_window.hpp"

#include <algorithm>

#include "graph/atoms.hpp"
#include "graph/commuting.hpp"
#include "graph/lowering.hpp"
#include "graph/order/residents_first.hpp"
#include "graph/search/contest.hpp"
#include "graph/search/proposals.hpp"
#include "graph/spread/interleave.hpp"

namespace sluice::graph::detail {
namespace {

Schedule as_it_stands(const Program& program, const Outset& outset) {
  Schedule schedule{identity(program.tasks()), program.required_place};
  for (Index task = 0; task < program.tasks(); ++task) {
    if (schedule.place[task] == Program::any_device) schedule.place[task] = outset.places[task].index();
  }
  return schedule;
}

Order urgent_first(const Order& order, const Outset& outset) {
  std::vector<Index> lateness;
  for (const bool is_urgent : outset.is_urgent) lateness.push_back(is_urgent ? 0 : 1);
  return sorted_by(order, lateness, 2);
}

Extent extent_of(const Outset& outset) noexcept {
  return outset.is_in_loop ? Extent::window_on_loop : Extent::window;
}

Plan plan_window(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy) {
  Program program(graph, machine, extent_of(outset));
  program.residents = outset.residents;
  Budget budget(program);
  Field field(program, budget);
  const Schedule standing = as_it_stands(program, outset);
  field.enter(standing);
  if (policy == Policy::reorder) {
    field.enter(residents_first(program, standing));
    if (!field.scale().is_near_ideal(field.leader().weight)) propose(program, budget, field);
    // The compiler's placements know nothing of where the data are.
    if (program.host() > 1) {
      field.enter(interleave(program, {field.leader().schedule->order, standing.place}));
    }
  } else if (program.host() > 1) {
    field.enter(schedule_in(program, standing.order));
  }
  field.tune_leader();

  Candidate best = field.leader();
  best.schedule = std::make_shared<const Schedule>(
      Schedule{urgent_first(best.schedule->order, outset), best.schedule->place});
  Plan plan = Contest(graph, program, policy, budget).winner_or(best);
  // Hints would only say that nothing is needed after the window. The devices' own guesses are better.
  if (program.data_fit) {
    plan.planned = false;
    for (Step& step : plan.steps) {
      for (PlannedFlow& flow : step.flows) flow.next_use.reset();
    }
  }
  return plan;
}

// The urgent tasks go first beforehand too, or a chain of commuting updates could put others ahead of them.
Plan plan_lowered(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy,
                  const Order& wanted) {
  const Order order = urgent_first(wanted, outset);
  Outset reordered = outset;
  for (Index index = 0; index < order.size(); ++index) {
    reordered.places[index] = outset.places[order[index]];
    reordered.is_urgent[index] = outset.is_urgent[order[index]];
  }
  return raised(plan_window(lowered(graph, order, extent_of(outset)), machine, reordered, policy), graph,
                order);
}

Plan plan_split(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy) {
  if (!needs_lowering(graph)) return plan_window(graph, machine, outset, policy);
  Plan plan = plan_lowered(graph, machine, outset, policy, identity(static_cast<Index>(graph.tasks.size())));
  if (policy != Policy::reorder) return plan;
  if (const std::optional<Order> order = commuting_order(graph, machine, extent_of(outset))) {
    Plan rival = plan_lowered(graph, machine, outset, policy, *order);
    if (is_better(graph, rival, plan)) return rival;
  }
  return plan;
}

}  // namespace

Plan compile_window(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy) {
  if (!needs_splitting(graph)) return plan_split(graph, machine, outset, policy);
  const Atoms exact(graph);
  const std::optional<Atoms> coarse = gives_hints(policy) ? exact.by_writes(machine) : std::nullopt;
  const Atoms& atoms = coarse && coarse->leaves_room_on(machine) ? *coarse : exact;
  Outset split = outset;
  for (std::vector<Index>& residents : split.residents) residents = atoms.standing_for(residents);
  return atoms.joined(plan_split(atoms.split(), machine, split, policy));
}

}  // namespace sluice::graph::detail

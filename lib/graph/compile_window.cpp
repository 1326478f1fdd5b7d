#include "graph/compile_window.hpp"

#include <algorithm>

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

Schedule urgent_first(Schedule schedule, const Outset& outset) {
  std::vector<Index> lateness;
  for (const bool is_urgent : outset.is_urgent) lateness.push_back(is_urgent ? 0 : 1);
  schedule.order = sorted_by(schedule.order, lateness, 2);
  return schedule;
}

}  // namespace

Plan compile_window(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy) {
  Program program(graph, machine, outset.is_in_loop ? Extent::window_on_loop : Extent::window);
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
  best.schedule = std::make_shared<const Schedule>(urgent_first(*best.schedule, outset));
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

}  // namespace sluice::graph::detail

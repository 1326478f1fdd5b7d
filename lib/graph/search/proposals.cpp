#include "graph/search/proposals.hpp"

#include <array>

#include "graph/order/walks.hpp"
#include "graph/search/orderer.hpp"
#include "graph/search/spreading.hpp"
#include "graph/spread/dealing.hpp"
#include "graph/spread/interleave.hpp"
#include "graph/spread/kin.hpp"

namespace sluice::graph::detail {
namespace {

constexpr std::array fills_for_busy_links = {0.95, 0.82, 0.72, 0.6};
constexpr std::array fills_for_idle_links = {0.5, 0.72, 0.38, 0.62, 0.82};
constexpr std::array fills_for_traffic = {0.85, 1.0, 0.75};
constexpr double busy_link = 0.75;

// A device that would wait for the host may do better to go on with later tasks.
void enter_on_one_device(const Program& program, Order order, Field& field) {
  Schedule schedule{std::move(order), on_first_device(program)};
  if (program.has_costs && std::ranges::count(schedule.place, program.host()) > 0) {
    field.enter(interleave(program, schedule));
  }
  field.enter(std::move(schedule));
}

// Time that is lost while the links are idle goes at the edges of blocks, so smaller ones may hide it.
std::span<const double> further_fills(const Program& program, const Candidate& leader) {
  if (!program.has_costs) return fills_for_traffic;
  if (leader.busiest_link_seconds > busy_link * leader.modelled.seconds) return fills_for_busy_links;
  return fills_for_idle_links;
}

void propose_blocks(const Program& program, Budget& budget, Field& field) {
  Orderer orderer(program, budget);
  const auto try_fill = [&](double fill) {
    enter_on_one_device(program, orderer.order_for(fill).order, field);
    field.tune_leader();
  };
  try_fill(orderer.likeliest_fill());
  for (const double fill : further_fills(program, field.leader())) {
    if (!field.is_worth(orderer.latest_seconds() + 2 * budget.modelling())) break;
    try_fill(fill);
  }
}

}  // namespace

Schedule schedule_in(const Program& program, Order order) {
  return {std::move(order),
          program.host() > 1 ? deal_evenly(program, by_line(program)) : on_first_device(program)};
}

void propose(const Program& program, Budget& budget, Field& field) {
  if (program.host() > 1) return propose_spreads(program, budget, field);
  if (!program.data_fit) return propose_blocks(program, budget, field);
  // No order saves a byte. But finishing results one by one spreads the first loads and the last stores.
  enter_on_one_device(program, by_cones({program.predecessors, program.successors}, Direction::forwards),
                      field);
}

}  // namespace sluice::graph::detail

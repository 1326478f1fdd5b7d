#include "graph/search/proposals.hpp"

#include <array>
#include <numeric>

#include "graph/order/lives.hpp"
#include "graph/order/slice_or_bisect.hpp"
#include "graph/order/sweeper.hpp"
#include "graph/order/walks.hpp"
#include "graph/spread/abreast.hpp"
#include "graph/spread/dealing.hpp"
#include "graph/spread/interleave.hpp"
#include "graph/spread/kin.hpp"

namespace sluice::graph::detail {
namespace {

// The shares of memory that an order is made for. The rest lets the next block load behind this one, and
// absorbs fragmentation.
constexpr double first_fill_for_time = 0.89;
constexpr double first_fill_for_traffic = 0.94;
constexpr std::array fills_for_busy_links = {0.95, 0.82, 0.72, 0.6};
constexpr std::array fills_for_idle_links = {0.5, 0.72, 0.38, 0.62, 0.82};
constexpr std::array fills_for_traffic = {0.85, 1.0, 0.75};
constexpr std::array fills_abreast = {0.55, 0.35};
constexpr double busy_link = 0.75;

Placement on_first_device(const Program& program) {
  Placement place = program.required_place;
  std::ranges::replace(place, Program::any_device, 0);
  return place;
}

Order longest_path_first(const Program& program) {
  const std::vector<double> seconds = seconds_to_end(program);
  Order order = identity(program.tasks());
  std::ranges::sort(order, {}, [&](Index task) { return std::pair(-seconds[task], task); });
  return order;
}

// A device that would wait for the host may do better to go on with later tasks.
void enter_on_one_device(const Program& program, Order order, Field& field) {
  Schedule schedule{std::move(order), on_first_device(program)};
  if (program.has_costs && std::ranges::count(schedule.place, program.host()) > 0) {
    field.enter(interleave(program, schedule));
  }
  field.enter(std::move(schedule));
}

class Proposer {
 public:
  Proposer(const Program& program, Budget& budget, Field& field)
      : program_(program),
        budget_(budget),
        field_(field),
        part_(part_of(program)),
        capacity_(static_cast<Bytes>(
            std::min(std::ranges::min(program.machine.capacity_bytes), largest_size_bytes))) {
    capacity_ -= drop_crumbs(part_, capacity_);
  }

  void for_one_device() {
    try_fill(first_fill());
    field_.tune_leader();
    for (const double fill : further_fills()) {
      if (!field_.is_worth(ordering_seconds_ + 2 * budget_.modelling())) break;
      try_fill(fill);
      field_.tune_leader();
    }
  }

  // Which placement suits which order cannot be told in advance, so the models try them in pairs.
  void for_several_devices() {
    const std::vector<Index> lines = by_line(program_);
    const std::vector<Index> owners = by_owner(program_);
    for (const std::vector<Index>* groups : {&lines, &owners}) {
      for (const auto deal : {deal_evenly, deal_in_runs}) add_placement(deal(program_, *groups));
    }
    try_placements(longest_path_first(program_), true);
    for (const double fill : fills_abreast) {
      if (program_.data_fit || !field_.is_worth(2 * pair_seconds())) break;
      budget_.spend(pair_seconds());
      try_interleaved(abreast(program_, placements_.front(), fill), placements_.front());
    }
    try_pipelines();
    if (!program_.data_fit || field_.is_worth(first_ordering_seconds())) {
      const Blocking blocks = order_for(first_fill());
      try_interleaved(blocks.order, deal_blocks(program_, blocks));
      try_placements(blocks.order, false);
      try_one_device(blocks.order);
      // Devices that work abreast each hold a part of a larger block, and each needs the shared inputs.
      if (field_.is_worth(ordering_seconds_ / 2 + pair_seconds())) {
        try_placements(order_for(first_fill() * (program_.host() + 1) / 2).order, false);
      }
    }
    field_.tune_leader();
  }

 private:
  [[nodiscard]] double first_fill() const {
    return program_.has_costs ? first_fill_for_time : first_fill_for_traffic;
  }
  [[nodiscard]] double first_ordering_seconds() const { return 4 * budget_.modelling(); }
  [[nodiscard]] double pair_seconds() const { return 2 * budget_.modelling(); }

  // Time that is lost while the links are idle goes at the edges of blocks, so smaller ones may hide it.
  [[nodiscard]] std::span<const double> further_fills() const {
    if (!program_.has_costs) return fills_for_traffic;
    const Candidate& leader = field_.leader();
    if (leader.busiest_link_seconds > busy_link * leader.modelled.seconds) return fills_for_busy_links;
    return fills_for_idle_links;
  }

  Blocking order_for(double fill) {
    FoundOrder found = find_order(part_, static_cast<Bytes>(fill * static_cast<double>(capacity_)));
    ordering_seconds_ = Budget::ordering(found.steps);
    budget_.spend(ordering_seconds_);
    return std::move(found.blocking);
  }

  void try_fill(double fill) { enter_on_one_device(program_, order_for(fill).order, field_); }

  // A graph that is one long path gains nothing from more devices. Only costs can show that.
  void try_one_device(const Order& order) {
    const double serial_seconds = std::accumulate(program_.seconds.begin(), program_.seconds.end(), 0.0);
    if (program_.has_costs && field_.leader().modelled.seconds > serial_seconds / 2) {
      field_.enter({order, on_first_device(program_)});
    }
  }

  void add_placement(Placement place) {
    if (std::ranges::find(placements_, place) == placements_.end()) placements_.push_back(std::move(place));
  }

  void try_placements(const Order& order, bool is_first) {
    for (const Placement& place : placements_) {
      if (std::exchange(is_first, false) || field_.is_worth(pair_seconds())) try_interleaved(order, place);
    }
  }

  // Each device takes one stretch of a sweep. Finishing results one by one feeds the next device soonest.
  void try_pipelines() {
    if (!field_.is_worth(2 * pair_seconds())) return;
    const Order cones = by_cones({program_.predecessors, program_.successors}, Direction::forwards);
    Sweeper sweeper(part_, 0);
    std::vector<const Sweep*> tried;
    for (const Way way : {Way::cones_backwards, Way::program, Way::cones, Way::late_levels, Way::far_flood}) {
      if (!field_.is_worth(pair_seconds() + budget_.modelling())) return;
      const Sweep* sweep = sweeper.sweeps(just(way)).front();
      if (std::ranges::count(tried, sweep) > 0) continue;
      tried.push_back(sweep);
      budget_.spend(budget_.modelling());
      try_interleaved(cones, deal_in_runs(program_, sweep->rank));
    }
  }

  void try_interleaved(Order order, Placement place) {
    budget_.spend(budget_.modelling());
    field_.enter(interleave(program_, {std::move(order), std::move(place)}));
  }

  const Program& program_;
  Budget& budget_;
  Field& field_;
  Part part_;
  Bytes capacity_;
  double ordering_seconds_ = 0;  // Of the latest.
  std::vector<Placement> placements_;
};

}  // namespace

Schedule schedule_in(const Program& program, Order order) {
  return {std::move(order),
          program.host() > 1 ? deal_evenly(program, by_line(program)) : on_first_device(program)};
}

void propose(const Program& program, Budget& budget, Field& field) {
  if (program.host() > 1) return Proposer(program, budget, field).for_several_devices();
  if (!program.data_fit) return Proposer(program, budget, field).for_one_device();
  // No order saves a byte. But finishing results one by one spreads the first loads and the last stores.
  enter_on_one_device(program, by_cones({program.predecessors, program.successors}, Direction::forwards),
                      field);
}

}  // namespace sluice::graph::detail

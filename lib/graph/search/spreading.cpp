#include "graph/search/spreading.hpp"

#include <array>
#include <numeric>

#include "graph/order/sweeper.hpp"
#include "graph/order/walks.hpp"
#include "graph/search/orderer.hpp"
#include "graph/spread/abreast.hpp"
#include "graph/spread/dealing.hpp"
#include "graph/spread/interleave.hpp"
#include "graph/spread/kin.hpp"

namespace sluice::graph::detail {
namespace {

constexpr std::array fills_abreast = {0.55, 0.35};

Order longest_path_first(const Program& program) {
  const std::vector<double> seconds = seconds_to_end(program);
  Order order = identity(program.tasks());
  std::ranges::sort(order, {}, [&](Index task) { return std::pair(-seconds[task], task); });
  return order;
}

class Spreader {
 public:
  Spreader(const Program& program, Budget& budget, Field& field)
      : program_(program), budget_(budget), field_(field), orderer_(program, budget) {}

  // Which placement suits which order cannot be told in advance, so the models try them in pairs.
  void propose() && {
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
      const Blocking blocks = orderer_.order_for(orderer_.likeliest_fill());
      try_interleaved(blocks.order, deal_blocks(program_, blocks));
      try_placements(blocks.order, false);
      try_one_device(blocks.order);
      // Devices that work abreast each hold a part of a larger block, and each needs the shared inputs.
      if (field_.is_worth(orderer_.latest_seconds() / 2 + pair_seconds())) {
        try_placements(orderer_.order_for(orderer_.likeliest_fill() * (program_.host() + 1) / 2).order,
                       false);
      }
    }
    field_.tune_leader();
  }

 private:
  [[nodiscard]] double first_ordering_seconds() const { return 4 * budget_.modelling(); }
  [[nodiscard]] double pair_seconds() const { return 2 * budget_.modelling(); }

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
    Sweeper sweeper(orderer_.part(), 0);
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
  Orderer orderer_;
  std::vector<Placement> placements_;
};

}  // namespace

void propose_spreads(const Program& program, Budget& budget, Field& field) {
  Spreader(program, budget, field).propose();
}

}  // namespace sluice::graph::detail

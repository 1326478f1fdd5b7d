#include "graph/order/sweeper.hpp"

#include "graph/order/flood.hpp"
#include "graph/order/turn.hpp"

namespace sluice::graph::detail {

Sweeper::Sweeper(const Part& part, Bytes capacity)
    : part_(part), capacity_(capacity), successors_(part.predecessors.transposed(part.tasks())) {}

std::vector<const Sweep*> Sweeper::sweeps(Ways ways) {
  std::vector<const Sweep*> found;
  for (std::size_t way = 0; way < way_count; ++way) {
    if (!ways[way]) continue;
    const Sweep* sweep = &get(static_cast<Way>(way));
    if (std::ranges::count(found, sweep) > 0) continue;
    found.insert(std::ranges::upper_bound(found, sweep->overflow, {}, &Sweep::overflow), sweep);
    if (sweep->overflow == 0) break;
  }
  return found;
}

Ways Sweeper::way_of(const Sweep& sweep) const {
  return Ways().set(std::ranges::find(made_, &sweep, &std::unique_ptr<Sweep>::get) - made_.begin());
}

void Sweeper::keep_only(std::span<const Sweep* const> wanted) {
  for (std::unique_ptr<Sweep>& sweep : made_) {
    if (std::ranges::count(wanted, sweep.get()) == 0) sweep.reset();
  }
  successors_ = {};
  first_flood_ = Order();
}

const Sweep& Sweeper::get(Way way) {
  const auto index = static_cast<std::size_t>(way);
  if (known_[index]) return *known_[index];
  Order order = make(way);
  for (const std::unique_ptr<Sweep>& other : made_) {
    if (other && other->order == order) return *(known_[index] = other.get());
  }
  made_[index] = std::make_unique<Sweep>(part_, std::move(order), capacity_);
  return *(known_[index] = made_[index].get());
}

Order Sweeper::make(Way way) {
  using enum Anchor;
  using enum Direction;
  const Edges edges{part_.predecessors, successors_};
  const auto turn_of = [&](Way base, Anchor anchor, Direction direction = forwards) {
    return turn(part_, edges, get(base), anchor, direction);
  };
  switch (way) {
    case Way::program:
      break;
    case Way::early_levels:
      return by_levels(edges, forwards);
    case Way::late_levels:
      return by_levels(edges, backwards);
    case Way::cones:
      return by_cones(edges, forwards);
    case Way::cones_backwards:
      return by_cones(edges, backwards);
    case Way::mirrored_cones:
      return by_mirrored_cones(edges);
    case Way::turned:
      return pulled(edges, turn_of(Way::program, first_touch));
    case Way::turned_pushed:
      return pushed(edges, turn_of(Way::program, last_touch));
    case Way::turned_backwards:
      return pulled(edges, turn_of(Way::program, first_touch, backwards));
    case Way::turned_twice:
      return pulled(edges, turn_of(Way::turned, first_touch));
    case Way::flood:
      return pulled(edges, first_flood());
    case Way::flood_turned:
      return pulled(edges, turn_of(Way::flood, last_touch));
    case Way::far_flood:
      return pulled(edges, flood(part_, first_flood().back()));
    case Way::flood_pushed:
      return pushed(edges, first_flood());
    case Way::flood_turned_twice:
      return pulled(edges, turn_of(Way::flood_turned, last_touch));
  }
  return identity(part_.tasks());
}

const Order& Sweeper::first_flood() {
  if (first_flood_.empty()) first_flood_ = flood(part_, 0);
  return first_flood_;
}

}  // namespace sluice::graph::detail

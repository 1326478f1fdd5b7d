#include "graph/order/walks.hpp"

namespace sluice::graph::detail {
namespace {

std::size_t nth(std::size_t index, std::size_t count, Direction direction) {
  return direction == Direction::forwards ? index : count - 1 - index;
}

Order breadth_first(const Rows<Index>& needs, const Rows<Index>& feeds, Direction direction) {
  const Index count = needs.size();
  Order order;
  order.reserve(count);
  std::vector<Index> waiting(count);
  for (Index index = 0; index < count; ++index) {
    const auto task = static_cast<Index>(nth(index, count, direction));
    waiting[task] = static_cast<Index>(needs[task].size());
    if (waiting[task] == 0) order.push_back(task);
  }
  for (Index done = 0; done < count; ++done) {
    const std::span<const Index> fed = feeds[order[done]];
    for (std::size_t index = 0; index < fed.size(); ++index) {
      const Index task = fed[nth(index, fed.size(), direction)];
      if (--waiting[task] == 0) order.push_back(task);
    }
  }
  return order;
}

Order depth_first(const Rows<Index>& needs, const Rows<Index>& feeds, Direction direction) {
  const Index count = needs.size();
  Order order;
  order.reserve(count);
  std::vector<Index> tried(count, none);  // How many of its needs.
  std::vector<Index> path;
  const auto enter = [&](Index task) {
    if (tried[task] != none) return;
    tried[task] = 0;
    path.push_back(task);
  };
  for (Index index = 0; index < count; ++index) {
    if (const auto root = static_cast<Index>(nth(index, count, direction)); feeds[root].empty()) enter(root);
    while (!path.empty()) {
      const Index task = path.back();
      if (const std::span<const Index> needed = needs[task]; tried[task] < needed.size()) {
        enter(needed[nth(tried[task]++, needed.size(), direction)]);
      } else {
        order.push_back(task);
        path.pop_back();
      }
    }
  }
  return order;
}

Order reversed(Order order) {
  std::ranges::reverse(order);
  return order;
}

}  // namespace

Order by_levels(Edges edges, Direction direction) {
  if (direction == Direction::forwards) return breadth_first(edges.predecessors, edges.successors, direction);
  return reversed(breadth_first(edges.successors, edges.predecessors, direction));
}

Order by_cones(Edges edges, Direction direction) {
  return depth_first(edges.predecessors, edges.successors, direction);
}

Order by_mirrored_cones(Edges edges) {
  return reversed(depth_first(edges.successors, edges.predecessors, Direction::backwards));
}

Order pulled(Edges edges, const Order& wish) {
  const Index count = edges.successors.size();
  std::vector<Index> key = ranks_in(wish);
  for (Index task = count; task-- > 0;) {
    for (const Index later : edges.successors[task]) key[task] = std::min(key[task], key[later]);
  }
  return sorted_by(identity(count), key, count);
}

Order pushed(Edges edges, const Order& wish) {
  const Index count = edges.predecessors.size();
  std::vector<Index> key = ranks_in(wish);
  for (Index task = 0; task < count; ++task) {
    for (const Index earlier : edges.predecessors[task]) key[task] = std::max(key[task], key[earlier]);
  }
  return sorted_by(identity(count), key, count);
}

}  // namespace sluice::graph::detail

// Orders of the numbers from 0 to n.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/rows.hpp"

namespace sluice::graph::detail {

using Order = std::vector<Index>;  // Tasks, first to last.

inline Order identity(Index count) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Each task's index in `order`.
inline std::vector<Index> ranks_in(const Order& order) {
  std::vector<Index> rank(order.size());
  for (Index index = 0; index < order.size(); ++index) rank[order[index]] = index;
  return rank;
}

// A stable counting sort by `key[task]`, which is below `limit`.
inline Order sorted_by(const Order& base, const std::vector<Index>& key, Index limit) {
  std::vector<Index> start(limit + 1);
  for (const Index task : base) ++start[key[task] + 1];
  std::partial_sum(start.begin(), start.end(), start.begin());
  Order order(base.size());
  for (const Index task : base) order[start[key[task]]++] = task;
  return order;
}

}  // namespace sluice::graph::detail

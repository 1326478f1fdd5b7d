#pragma once

#include "graph/order/permutation.hpp"

namespace sluice::graph::detail {

// An order in blocks. Each block shares little with the next, so another device could as well run it.
struct Blocking {
  [[nodiscard]] Index size() const noexcept { return static_cast<Index>(order.size()); }
  void end_block() { ends.push_back(size()); }
  // `inner` is an order of the indices of `members`.
  void append(const Blocking& inner, std::span<const Index> members) {
    for (const Index end : inner.ends) ends.push_back(size() + end);
    for (const Index task : inner.order) order.push_back(members[task]);
  }

  Order order = {};
  std::vector<Index> ends = {};
};

inline Blocking as_one_block(Order order) {
  Blocking blocking{std::move(order)};
  blocking.end_block();
  return blocking;
}

}  // namespace sluice::graph::detail

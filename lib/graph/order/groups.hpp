#pragma once

#include "graph/order/permutation.hpp"

namespace sluice::graph::detail {

// Disjoint sets, each named by its lowest member. Boost's cannot grow, and names a set by any member.
class Groups {
 public:
  explicit Groups(Index count = 0) : parent_(identity(count)) {}

  void clear() noexcept { parent_.clear(); }
  Index add() { return parent_.emplace_back(static_cast<Index>(parent_.size())); }
  Index of(Index member) noexcept {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }
  void join(Index a, Index b) noexcept {
    a = of(a);
    b = of(b);
    parent_[std::max(a, b)] = std::min(a, b);
  }

  // Each member's group, numbered from 0 in the order of their lowest members.
  std::vector<Index> labels() {
    std::vector<Index> label(parent_.size());
    Index count = 0;
    for (Index member = 0; member < label.size(); ++member) {
      label[member] = parent_[member] == member ? count++ : label[parent_[member]];
    }
    return label;
  }

 private:
  std::vector<Index> parent_;
};

}  // namespace sluice::graph::detail

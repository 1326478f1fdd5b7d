#include "graph/order/turn.hpp"

namespace sluice::graph::detail {
namespace {

Index anchor_of(const Part& part, const Sweep& base, Index task, Anchor anchor) {
  Sweep::Span dearest{base.rank[task], base.rank[task]};
  double greatest = -1;
  for (const Touch& touch : part.touches[task]) {
    const Sweep::Span span = base.spans[touch.life];
    const double cost = static_cast<double>(part.lives[touch.life].size) * (span.last - span.first);
    if (cost <= greatest) continue;
    greatest = cost;
    dearest = span;
  }
  return anchor == Anchor::first_touch ? dearest.first : dearest.last;
}

// Renumbers the groups so that each follows those that it depends on. The lowest wins a tie, and breaks a
// cycle.
void sort_groups(Edges edges, std::vector<Index>& group_of) {
  const auto count = static_cast<Index>(group_of.size());
  const Rows<Index> members = rows_by_label(group_of, count);
  std::vector<Index> waiting(count);
  for (Index task = 0; task < count; ++task) {
    for (const Index earlier : edges.predecessors[task]) {
      if (group_of[earlier] != group_of[task]) ++waiting[group_of[task]];
    }
  }
  MinHeap<Index> ready;
  for (Index group = 0; group < count; ++group) {
    if (!members[group].empty() && waiting[group] == 0) ready.push(group);
  }
  std::vector<Index> number(count, none);
  Index numbered = 0;
  const auto give_number = [&](Index group) {
    number[group] = numbered++;
    for (const Index task : members[group]) {
      for (const Index later : edges.successors[task]) {
        if (const Index next = group_of[later]; number[next] == none && --waiting[next] == 0) {
          ready.push(next);
        }
      }
    }
  };
  for (Index lowest = 0; lowest < count; ++lowest) {
    while (!ready.empty()) give_number(take_top(ready));
    if (!members[lowest].empty() && number[lowest] == none) give_number(lowest);
  }
  for (Index& group : group_of) group = number[group];
}

}  // namespace

Order turn(const Part& part, Edges edges, const Sweep& base, Anchor anchor, Direction direction) {
  const Index count = part.tasks();
  std::vector<Index> group_of(count);
  for (Index task = 0; task < count; ++task) {
    const Index rank = anchor_of(part, base, task, anchor);
    group_of[task] = direction == Direction::forwards ? rank : count - 1 - rank;
  }
  if (!edges.predecessors.items().empty()) sort_groups(edges, group_of);
  return sorted_by(base.order, group_of, count);
}

}  // namespace sluice::graph::detail

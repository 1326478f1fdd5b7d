#include "graph/order/slicer.hpp"

namespace sluice::graph::detail {

Slicer::Slicer(const Part& part, Bytes capacity)
    : part_(part),
      capacity_(capacity),
      holdings_(part.lives.size()),
      turnover_(part.tasks()),
      members_(part.tasks()) {}

Slab Slicer::grow(const Sweep& across, const Sweep* along, Index begin) {
  return along ? stream(across, *along, begin) : shatter(across, begin, part_.tasks());
}

void Slicer::append(const Sweep& across, const Slab& slab, Blocking& blocking) {
  const auto tasks = std::span(across.order).subspan(slab.begin, slab.end - slab.begin);
  if (slab.along) {
    for (const Index task : tasks) members_.insert(slab.along->rank[task]);
    members_.for_each_ascending([&](Index rank) { blocking.order.push_back(slab.along->order[rank]); });
    members_.clear();
    return blocking.end_block();
  }
  shatter(across, slab.begin, slab.end);
  const std::vector<Index> label = groups_.labels();
  const Rows<Index> groups = rows_by_label(label, std::ranges::max(label) + 1);
  for (Index group = 0; group < groups.size(); ++group) {
    for (const Index index : groups[group]) blocking.order.push_back(tasks[index]);
    blocking.end_block();
  }
}

// Finding the peak takes a walk over the slab. So it is only done when a bound on it passes the capacity, and
// then at steps that shrink as the room runs out.
Slab Slicer::stream(const Sweep& across, const Sweep& along, Index begin) {
  constexpr double least_step = 0.03;
  Slab slab{&along, begin, begin};
  Slab best = slab;
  Slab fitting = slab;
  Bytes bound = 0;
  for (Index next_look = begin; slab.end < part_.tasks();) {
    const Index task = across.order[slab.end++];
    members_.insert(along.rank[task]);
    for (const Touch& touch : part_.touches[task]) {
      charge(across, touch, slab);
      bound += hold_at(touch.life, along.rank[task]);
    }
    keep_better(slab, best);
    if (bound > capacity_ && slab.end > begin + 1) {
      if (slab.end < next_look && slab.end < part_.tasks()) continue;
      bound = peak();
      if (bound > capacity_) break;
      const double spare = static_cast<double>(capacity_ - bound) / static_cast<double>(capacity_ + 1);
      next_look = slab.end + static_cast<Index>((slab.end - begin) * std::max(least_step, spare / 2));
    }
    fitting = best;
  }
  for (const Index life : held_lives_) {
    const Holding holding = std::exchange(holdings_[life], {});
    turnover_[holding.first].entering = turnover_[holding.last].leaving = 0;
  }
  held_lives_.clear();
  members_.clear();
  return fitting;
}

// Returns the most that this can add to the peak.
Bytes Slicer::hold_at(Index life, Index rank) {
  Holding& holding = holdings_[life];
  const Bytes size = part_.lives[life].size;
  if (holding.first == none) {
    holding.first = holding.last = rank;
    turnover_[rank].entering += size;
    turnover_[rank].leaving += size;
  } else if (rank < holding.first) {
    turnover_[std::exchange(holding.first, rank)].entering -= size;
    turnover_[rank].entering += size;
  } else if (rank > holding.last) {
    turnover_[std::exchange(holding.last, rank)].leaving -= size;
    turnover_[rank].leaving += size;
  } else {
    return 0;
  }
  return size;
}

Bytes Slicer::peak() const {
  Bytes alive = 0;
  Bytes most = 0;
  members_.for_each_ascending([&](Index rank) {
    alive += turnover_[rank].entering;
    most = std::max(most, alive);
    alive -= turnover_[rank].leaving;
  });
  return most;
}

Slab Slicer::shatter(const Sweep& across, Index begin, Index limit) {
  Slab slab{nullptr, begin, begin};
  Slab best = slab;
  groups_.clear();
  group_bytes_.clear();
  while (slab.end < limit) {
    ++slab.end;
    if (join_last_task(across, slab) > capacity_ && slab.end > begin + 1) break;
    keep_better(slab, best);
  }
  for (const Index life : held_lives_) holdings_[life] = {};
  held_lives_.clear();
  return best;
}

// Returns what its group holds while it runs. Minor lives neither connect nor count.
Bytes Slicer::join_last_task(const Sweep& across, Slab& slab) {
  const Index task = across.order[slab.end - 1];
  const Index index = groups_.add();
  group_bytes_.push_back(0);
  Bytes alive = 0;
  Bytes leaving = 0;
  const auto join = [&](Index other) {
    alive += std::exchange(group_bytes_[groups_.of(other)], 0);
    groups_.join(other, index);
  };
  for (const Index earlier : part_.predecessors[task]) {
    if (across.rank[earlier] >= slab.begin) join(across.rank[earlier] - slab.begin);
  }
  for (const Touch& touch : part_.touches[task]) {
    charge(across, touch, slab);
    const Bytes size = touch.is_minor ? 0 : part_.lives[touch.life].size;
    if (Index& first = holdings_[touch.life].first; first == none) {
      first = index;
      alive += size;
    } else if (!touch.is_minor) {
      join(first);
    }
    if (across.spans[touch.life].last == slab.end - 1) leaving += size;
  }
  group_bytes_[groups_.of(index)] = alive - leaving;
  return alive;
}

// For a touch by the slab's last task, before the life is marked as held.
void Slicer::charge(const Sweep& across, const Touch& touch, Slab& slab) {
  ++steps_;
  Holding& holding = holdings_[touch.life];
  const auto [size, wanted] = part_.lives[touch.life];
  if (holding.first == none) {
    held_lives_.push_back(touch.life);
    if (touch.reads) slab.moved += size;
  }
  if (touch.writes && !std::exchange(holding.dirty, true)) slab.moved += size;
  const bool dies = !wanted && across.spans[touch.life].last == slab.end - 1;
  if (holding.dirty && dies) slab.moved -= size;
}

// Cutting a slab back too far would have the same tasks looked at again and again.
void Slicer::keep_better(const Slab& slab, Slab& best) const {
  const bool is_no_dearer = static_cast<double>(slab.moved) * (best.end - best.begin) <=
                            static_cast<double>(best.moved) * (slab.end - slab.begin);
  constexpr std::size_t most_cut_back = 16;
  const bool is_too_short = most_cut_back * (best.end - best.begin) < slab.end - slab.begin;
  if (is_no_dearer || is_too_short || slab.end == part_.tasks()) best = slab;
}

}  // namespace sluice::graph::detail

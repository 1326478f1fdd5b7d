#include "graph/order/traffic.hpp"

#include <ranges>

#include "graph/order/rank_set.hpp"

namespace sluice::graph::detail {
namespace {

class Belady {
 public:
  Belady(const Part& part, const Order& order)
      : part_(part),
        visits_(part.touches.items().size()),
        held_(part.lives.size()),
        by_next_visit_(visits_.size()) {
    std::vector<Index> upcoming(part.lives.size(), none);
    auto index = static_cast<Index>(visits_.size());
    for (const Index task : order | std::views::reverse) {
      for (const Touch& touch : part.touches[task]) {
        --index;
        visits_[index] = {touch, std::exchange(upcoming[touch.life], index)};
      }
    }
  }

  Bytes run(const Order& order, Bytes capacity) && {
    Index begin = 0;
    for (const Index task : order) {
      const auto end = static_cast<Index>(begin + part_.touches[task].size());
      for (Index visit = begin; visit < end; ++visit) bring(visit);
      evict_down_to(capacity);
      for (; begin < end; ++begin) leave(visits_[begin]);
    }
    return moved_;
  }

 private:
  struct Visit {
    Touch touch;
    Index next = none;
  };
  struct Held {
    Bytes bytes = 0;
    Bytes dirty = 0;
  };

  void bring(Index visit) {
    const Touch& touch = visits_[visit].touch;
    const Bytes size = part_.lives[touch.life].size;
    Held& held = held_[touch.life];
    const Bytes missing = size - std::exchange(held.bytes, size);
    used_ += missing;
    if (touch.reads) moved_ += missing;
    if (touch.writes) held.dirty = size;
    by_next_visit_.erase(visit);
  }

  void evict_down_to(Bytes capacity) {
    while (used_ > capacity) {
      const Index victim = by_next_visit_.largest();
      if (victim == none) return;
      Held& held = held_[visits_[victim].touch.life];
      const Bytes freed = std::min(held.bytes, used_ - capacity);
      held.bytes -= freed;
      used_ -= freed;
      if (held.dirty > held.bytes) moved_ += std::exchange(held.dirty, held.bytes) - held.bytes;
      if (held.bytes == 0) by_next_visit_.erase(victim);
    }
  }

  void leave(const Visit& visit) {
    if (visit.next != none) return by_next_visit_.insert(visit.next);
    const Held& held = held_[visit.touch.life];
    used_ -= held.bytes;
    if (part_.lives[visit.touch.life].wanted) moved_ += held.dirty;
  }

  const Part& part_;
  std::vector<Visit> visits_;
  std::vector<Held> held_;  // By life.
  RankSet by_next_visit_;   // The lives that are held, and that no task is using.
  Bytes used_ = 0;
  Bytes moved_ = 0;
};

}  // namespace

Bytes compulsory_traffic(const Part& part) {
  struct Seen {
    bool at_all = false;
    bool written = false;
  };
  std::vector<Seen> seen(part.lives.size());
  Bytes moved = 0;
  for (const Touch& touch : part.touches.items()) {
    const Life& life = part.lives[touch.life];
    if (!std::exchange(seen[touch.life].at_all, true) && touch.reads) moved += life.size;
    if (touch.writes && !std::exchange(seen[touch.life].written, true) && life.wanted) moved += life.size;
  }
  return moved;
}

Bytes traffic_of(const Part& part, const Order& order, Bytes capacity) {
  return Belady(part, order).run(order, capacity);
}

}  // namespace sluice::graph::detail

#pragma once

#include "graph/order/blocking.hpp"
#include "graph/order/groups.hpp"
#include "graph/order/rank_set.hpp"
#include "graph/order/sweep.hpp"

namespace sluice::graph::detail {

// A stretch of one sweep that fits in memory when its tasks run in another order.
struct Slab {
  [[nodiscard]] double bytes_per_task() const noexcept { return static_cast<double>(moved) / (end - begin); }

  const Sweep* along = nullptr;  // That order. With none, its connected groups run one after another.
  Index begin = 0;
  Index end = 0;
  Bytes moved = 0;  // From an empty device to an empty device.
};

class Slicer {
 public:
  Slicer(const Part& part, Bytes capacity);

  // Of the slabs of `across` that start at `begin`: all the rest if that fits, or else the cheapest for each
  // task. It has at least one.
  Slab grow(const Sweep& across, const Sweep* along, Index begin);
  void append(const Sweep& across, const Slab& slab, Blocking& blocking);
  // How many touches it has visited.
  [[nodiscard]] std::uint64_t steps() const noexcept { return steps_; }

 private:
  // What the growing slab does with a life.
  struct Holding {
    Index first = none;
    Index last = none;
    bool dirty = false;
  };
  // The bytes that come before, and go after, one rank of the stream.
  struct Turnover {
    Bytes entering = 0;
    Bytes leaving = 0;
  };

  Slab stream(const Sweep& across, const Sweep& along, Index begin);
  Bytes hold_at(Index life, Index rank);
  [[nodiscard]] Bytes peak() const;
  Slab shatter(const Sweep& across, Index begin, Index limit);
  Bytes join_last_task(const Sweep& across, Slab& slab);
  void charge(const Sweep& across, const Touch& touch, Slab& slab);
  void keep_better(const Slab& slab, Slab& best) const;

  const Part& part_;
  const Bytes capacity_;
  std::vector<Holding> holdings_;  // By life.
  std::vector<Index> held_lives_;
  std::vector<Turnover> turnover_;  // By rank in the stream.
  RankSet members_;                 // Likewise.
  Groups groups_;                   // By index in the slab.
  std::vector<Bytes> group_bytes_;  // Likewise. What is alive at the group's end.
  std::uint64_t steps_ = 0;
};

}  // namespace sluice::graph::detail

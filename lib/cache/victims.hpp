#pragma once

#include <array>
#include <cstdint>

#include "cache/policy.hpp"

namespace sluice::detail {

// Walks one rack's copies from the farthest to the nearest, merging its lists and its hints. Copies in use
// come up only if they carry a next use, and held ones never do. The rack must not change during the walk.
class RackWalk {
 public:
  // It leaves out those whose next use is no farther off than `beyond`.
  RackWalk(Rack& rack, Moment now, std::uint64_t beyond = 0) : now_(now), beyond_(beyond) {
    Hints::Index& hints = rack.hints.sorted();
    farthest_ = hints.begin();
    most_overdue_ = hints.end();
    // Among equals, the one that is soonest free.
    constexpr std::array order = {Shelf::clean, Shelf::writing_back, Shelf::owned};
    for (std::size_t i = 0; i < order.size(); ++i) {
      cursors_[i] = {rack.by_age(order[i]).begin(), rack.by_age(order[i]).end()};
    }
  }

  Copy* next() noexcept {
    Cursor* oldest = nullptr;
    for (Cursor& cursor : cursors_) {
      if (cursor.at != cursor.end && (!oldest || cursor.at->last_use < oldest->at->last_use)) {
        oldest = &cursor;
      }
    }
    if (farthest_ != most_overdue_) {
      const std::uint64_t ahead = distance(farthest_->copy, now_);
      const std::uint64_t overdue = distance(std::prev(most_overdue_)->copy, now_);
      const std::uint64_t farthest = std::max(ahead, overdue);
      if (farthest > beyond_ && (!oldest || farthest > distance(*oldest->at, now_))) {
        return ahead >= overdue ? &(farthest_++)->copy : &(--most_overdue_)->copy;
      }
    }
    return oldest ? &*oldest->at++ : nullptr;
  }

 private:
  struct Cursor {
    Rack::Copies::iterator at;
    Rack::Copies::iterator end;
  };

  Moment now_;
  std::uint64_t beyond_;
  std::array<Cursor, 3> cursors_;
  Hints::Index::iterator farthest_;
  Hints::Index::iterator most_overdue_;
};

// One walk for each rack of a territory, merged. Each is made from its rack, the moment and `arguments`.
template <class Walk>
class MergedWalks {
 public:
  struct Head : Walk {
    using Walk::Walk;

    [[nodiscard]] bool goes_before(const Head& other) const noexcept {
      return away != other.away ? away > other.away : copy->last_use < other.copy->last_use;
    }
    void stop() noexcept { copy = nullptr; }

    Copy* copy = nullptr;
    std::uint64_t away = 0;
  };

  MergedWalks(Racks& racks, const Territory& territory, Moment now, const auto&... arguments)
      : now_(now), heads_(&racks.lifeline()) {
    racks.for_each(territory, [&](Rack& rack) { advance(heads_.emplace_back(rack, now, arguments...)); });
  }

  // The walk whose copy comes next, or null when they have all ended.
  Head* farthest() noexcept {
    Head* found = nullptr;
    for (Head& head : heads_) {
      if (head.copy && (!found || head.goes_before(*found))) found = &head;
    }
    return found;
  }
  void advance(Head& head) const {
    head.copy = head.next();
    if (head.copy) head.away = distance(*head.copy, now_);
  }
  Copy* next() {
    Head* head = farthest();
    if (!head) return nullptr;
    Copy* victim = head->copy;
    advance(*head);
    return victim;
  }
  void rewind() {
    for (Head& head : heads_) {
      head.rewind();
      advance(head);
    }
  }

 private:
  Moment now_;
  SmallVector<Head, 12> heads_;
};

using Victims = MergedWalks<RackWalk>;

}  // namespace sluice::detail

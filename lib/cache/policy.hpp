// The eviction policy. Every copy has a *distance*: how far off its next use is, if it carries one, and
// otherwise how long ago its last use was. The farthest copy goes first, whether it is clean or dirty.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cache/residency.hpp"

namespace sluice::detail {

// The moment from which distances are measured.
struct Moment {
  std::uint64_t clock = 0;  // Counts admissions.
  Position position = 0;    // In the runtime's order.
};

// A hint that is overdue was wrong, and ages like a last use.
inline std::uint64_t distance(const Copy& copy, Moment now) noexcept {
  if (copy.standing == Standing::stale && copy.anchors == 0) return never;
  if (!copy.hint) return now.clock - copy.last_use + 1;
  const Position next_use = copy.hint->next_use;
  if (next_use == never) return never;
  return std::min(never - 2, next_use >= now.position ? next_use - now.position : now.position - next_use) +
         1;
}

// What evicting a copy costs: its size over its distance, in fixed point so that sums along a window are
// exact. Copies that are never used again cost almost nothing, and the older the less, since their work ends
// sooner.
__extension__ using Price = unsigned __int128;
inline Price price(const Copy& copy, Moment now) noexcept {
  constexpr std::uint64_t dead_rate = std::uint64_t{1} << 16U;
  constexpr std::uint64_t live_rate = std::uint64_t{1} << 56U;
  constexpr std::size_t cost_of_a_call_bytes = 4 * KiB;
  const std::uint64_t away = distance(copy, now);
  const std::uint64_t rate =
      away == never ? dead_rate / (now.clock - copy.last_use + 1) + 1 : live_rate / away + dead_rate;
  // One that is dirty and sure to be needed again makes the trip both ways.
  const bool round_trip = copy.hint && away != never && copy.standing == Standing::owner;
  return Price{rate} * (copy.size_bytes + cost_of_a_call_bytes) * (round_trip ? 2 : 1);
}

// Keeps the time, and notes each use of a copy.
class Policy {
 public:
  explicit Policy(Residency& residency) noexcept : hints_(residency.hints()) {}

  // For a request that has no position, the place after the last task's.
  [[nodiscard]] Moment now(std::optional<Position> position = {}) const noexcept {
    return {clock_, position.value_or(next_position_)};
  }
  // Returns the time of the admission. Only a task takes a place in the runtime's order.
  std::uint64_t note_admission(bool is_task, std::optional<Position> position) noexcept {
    if (is_task) next_position_ = now(position).position + 1;
    return ++clock_;
  }
  // The copy must be anchored.
  void note_use(Copy& copy, std::uint64_t clock, const FlowFields& flow) {
    copy.last_use = clock;
    if (flow.hinted && copy.in_pool()) {
      hints_.set(copy, flow.next_use);
    } else {
      hints_.clear(copy);
    }
  }

 private:
  Hints& hints_;
  std::uint64_t clock_ = 0;
  Position next_position_ = 0;
};

// Walks the copies from the farthest to the nearest, merging the lists and the hints. Copies in use come up
// only if they carry a next use. The lists must not change during the walk.
class Victims {
 public:
  // It leaves out those whose next use is no farther off than `beyond`.
  Victims(Residency& residency, Moment now, std::uint64_t beyond = 0) : now_(now), beyond_(beyond) {
    Hints::Index& hints = residency.hints().sorted();
    farthest_ = hints.begin();
    most_overdue_ = hints.end();
    // Among equals, the one that is soonest free.
    constexpr std::array order = {Shelf::clean, Shelf::writing_back, Shelf::owned};
    for (std::size_t i = 0; i < order.size(); ++i) {
      Residency::Copies& copies = residency.list(order[i], false);
      cursors_[i] = {copies.begin(), copies.end()};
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
    Residency::Copies::iterator at;
    Residency::Copies::iterator end;
  };

  Moment now_;
  std::uint64_t beyond_;
  std::array<Cursor, 3> cursors_;
  Hints::Index::iterator farthest_;
  Hints::Index::iterator most_overdue_;
};

}  // namespace sluice::detail

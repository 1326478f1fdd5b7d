// The eviction policy. Every copy has a *distance*: how far off its next use is, if it carries one, and
// otherwise how long ago its last use was. The farthest copy goes first, whether it is clean or dirty.
#pragma once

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
  if (!copy.is_hinted) return now.clock - copy.last_use + 1;
  const Position next_use = hint_of(copy).next_use;
  if (next_use == never) return never;
  return std::min(never - 2, next_use >= now.position ? next_use - now.position : now.position - next_use) +
         1;
}

// What evicting a copy costs: its size over its distance, in fixed point so that sums along a window are
// exact. Copies that are never used again cost almost nothing, and the older the less, since their work ends
// sooner.
__extension__ using Price = unsigned __int128;

// The price of one byte.
inline std::uint64_t rate_of(const Copy& copy, Moment now) noexcept {
  constexpr std::int64_t dead_rate = std::int64_t{1} << 16U;
  constexpr std::int64_t live_rate = std::int64_t{1} << 56U;
  // Dividing in floating point is several times as quick.
  const auto over = [](std::int64_t whole, std::uint64_t parts) {
    return static_cast<std::int64_t>(static_cast<double>(whole) / static_cast<double>(parts));
  };
  const std::uint64_t away = distance(copy, now);
  if (away == never) return static_cast<std::uint64_t>(over(dead_rate, now.clock - copy.last_use + 1) + 1);
  // One that is dirty and sure to be needed again makes the trip both ways.
  const int trips = copy.is_hinted && copy.standing == Standing::owner ? 2 : 1;
  return static_cast<std::uint64_t>(trips * (over(live_rate, away) + dead_rate));
}

inline Price price(std::uint64_t rate, std::size_t size_bytes) noexcept {
  constexpr std::size_t cost_of_a_call_bytes = 4 * KiB;
  return Price{rate} * (size_bytes + cost_of_a_call_bytes);
}

// Keeps the time, and notes each use of a copy.
class Policy {
 public:
  explicit Policy(Residency& residency) noexcept : racks_(residency.racks()) {}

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
      racks_.set_hint(copy, flow.next_use);
    } else {
      racks_.clear_hint(copy);
    }
  }

 private:
  Racks& racks_;
  std::uint64_t clock_ = 0;
  Position next_position_ = 0;
};

}  // namespace sluice::detail

#pragma once

#include <cstddef>
#include <optional>

#include "manager/victims.hpp"

namespace sluice::detail {

// Which copies a search may evict. It never takes one that is claimed, kept for a claim, or held by the
// caller.
struct Reach {
  bool in_use = false;       // Copies with no next use, whose work is still running.
  bool stuck = false;        // Copies whose write-back was given up.
  std::uint64_t beyond = 0;  // Spares copies with a next use no farther off than this.

  [[nodiscard]] bool covers(const Extent& extent, Moment now) const noexcept {
    if (extent.claimed) return false;
    if (extent.is_hole) return true;
    const auto& copy = static_cast<const Copy&>(extent);
    if (copy.kept > 0 || copy.held_pins > 0 || (copy.is_stuck() && !stuck)) return false;
    return copy.hint ? beyond == 0 || distance(copy, now) > beyond : copy.pins == 0 || in_use;
  }
};

// The cheapest contiguous window of at least `size_bytes`.
std::optional<Window> cheapest_window(Arena& arena, Residency& residency, std::size_t size_bytes, Reach reach,
                                      Moment now);

}  // namespace sluice::detail

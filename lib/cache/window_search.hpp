#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "cache/policy.hpp"

namespace sluice::detail {

using TenantSet = std::uint64_t;
inline constexpr TenantSet everybody = ~TenantSet{0};

struct Range {
  [[nodiscard]] bool touches(const Extent& extent) const noexcept {
    return extent.offset < end && extent.end() > begin;
  }
  [[nodiscard]] bool contains(const Extent& extent) const noexcept {
    return extent.offset >= begin && extent.end() <= end;
  }

  std::size_t begin = 0;
  std::size_t end = SIZE_MAX;
};

// Whose copies a search may evict, and where. See tenancy.hpp.
struct Territory {
  [[nodiscard]] bool includes(const Copy& copy) const noexcept {
    const TenantSet tenant = TenantSet{1} << copy.tenant;
    return (evictable & tenant) != 0 && ((above & tenant) == 0 || !ranges[copy.tenant].contains(copy));
  }

  TenantSet evictable = everybody;
  TenantSet above = 0;  // These keep what is inside their ranges.
  std::span<const Range> ranges = {};
  Range range = {};  // The window lies inside this.
};

// Which copies a search may evict. It never takes one that is earmarked, kept for a reservation, or held by
// the caller.
struct Reach {
  bool in_use = false;       // Copies with no next use, whose work is still running.
  bool stuck = false;        // Copies whose write-back was given up.
  std::uint64_t beyond = 0;  // Spares copies with a next use no farther off than this.
  Territory territory = {};

  [[nodiscard]] bool covers(const Extent& extent, Moment now) const noexcept {
    if (extent.earmarked || !territory.range.touches(extent)) return false;
    if (extent.is_hole) return true;
    const auto& copy = static_cast<const Copy&>(extent);
    if (!territory.includes(copy) || copy.kept > 0 || copy.holds > 0 || (copy.is_stuck() && !stuck)) {
      return false;
    }
    return copy.hint ? beyond == 0 || distance(copy, now) > beyond : copy.anchors == 0 || in_use;
  }
};

// The cheapest contiguous window of at least `size_bytes`.
std::optional<Window> cheapest_window(Arena& arena, Residency& residency, std::size_t size_bytes,
                                      const Reach& reach, Moment now);

}  // namespace sluice::detail

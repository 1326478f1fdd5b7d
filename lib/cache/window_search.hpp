#pragma once

#include <boost/container/static_vector.hpp>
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

// Finds cheap windows, one after another, while nothing changes but that they are earmarked. Pricing every
// window would cost as much as there are copies, so unless they are few it only prices those around the
// largest hole and the best victims, which are its *seeds*.
class WindowSearch {
 public:
  WindowSearch(Arena& arena, Residency& residency, const Reach& reach, Moment now) noexcept
      : arena_(arena), residency_(residency), reach_(reach), now_(now) {}

  // Of at least `size_bytes`.
  std::optional<Window> cheapest(std::size_t size_bytes);

 private:
  class Bidding;

  static constexpr std::size_t most_seeds = 64;

  // The best victims that are within reach, in order. Null past the last.
  Copy* seed(std::size_t index);
  std::optional<Window> price_windows(std::size_t size_bytes);

  Arena& arena_;
  Residency& residency_;
  const Reach& reach_;
  const Moment now_;
  std::optional<Victims> victims_;  // Making it sorts the hints, which a pool with room need not pay for.
  boost::container::static_vector<Copy*, most_seeds> seeds_;
};

}  // namespace sluice::detail

#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <tuple>
#include <vector>

#include "cache/hints.hpp"
#include "support/recycler.hpp"

namespace sluice::detail {

struct InRow;
struct InColumn;

// The copies of one size class, from a power of two up to the next, that one tenant has in one zone, in the
// order of eviction. Those three decide whether a search may evict a copy, and whether that is likely to
// help. So it walks the racks that suit it, and never steps over the rest.
struct Rack : Berth, LooseHook<InRow>, LooseHook<InColumn> {
  using Copies = List<Copy, Shelved>;

  explicit Rack(const Copy& like) noexcept
      : tenant(like.tenant), zone(like.zone), least_bytes(std::bit_floor(like.size_bytes)) {}

  // For a shelf whose copies are not in use.
  [[nodiscard]] Copies& by_age(Shelf shelf) noexcept { return lists[static_cast<std::size_t>(shelf)]; }

  std::array<Copies, 3> lists;  // The copies with no next use, least recently used first.
  Hints hints;                  // The others.
  std::size_t copies = 0;       // Those in use too.
  const std::size_t tenant;
  const Zone zone;
  const std::size_t least_bytes;
};

// The copy must be in the pool.
inline Rack& rack_of(const Copy& copy) noexcept {
  return copy.is_hinted ? hint_of(copy).rack : static_cast<Rack&>(*copy.berth);
}

// A pool's racks. Those that have copies are listed in a row for each tenant, and a column for each zone.
class Racks {
 public:
  Racks(std::size_t tenants, Lifeline& lifeline)
      : lifeline_(lifeline), rows_(std::max<std::size_t>(tenants, 1)), columns_(Zones::inside(tenants)) {}

  [[nodiscard]] Lifeline& lifeline() const noexcept { return lifeline_; }

  // For a copy that has been placed in the pool, or is leaving it.
  void add(Copy& copy);
  void remove(const Copy& copy) noexcept;

  [[nodiscard]] bool has_hints() const noexcept { return hinted_ > 0; }
  void set_hint(Copy& copy, Position next_use);
  void clear_hint(Copy& copy) {
    if (copy.is_hinted) drop_hint(copy);
  }

  // Null unless all the copies are on one rack, and it is the first tenant's.
  [[nodiscard]] Rack* only_rack() noexcept {
    return stocked_ == 1 && !rows_.front().empty() ? &rows_.front().front() : nullptr;
  }
  // Calls `visit` for each rack that has copies in the territory.
  template <class Visit>
  void for_each(const Territory& territory, Visit visit) {
    const auto offer = [&](auto& racks) {
      for (Rack& rack : racks) {
        if (territory.includes(rack.tenant, rack.zone)) visit(rack);
      }
    };
    if (territory.zone) {
      offer(columns_[*territory.zone]);
      offer(columns_[Zones::astride]);
    } else {
      for_each_tenant(tenants_ & territory.evictable, [&](std::size_t tenant) { offer(rows_[tenant]); });
    }
  }

 private:
  void drop_hint(Copy& copy);

  Lifeline& lifeline_;
  std::pmr::map<std::tuple<unsigned, Zone, std::size_t>, Rack> racks_{
      &lifeline_};  // By tenant, zone and size class.
  std::vector<LooseList<Rack, InRow>> rows_;
  std::vector<LooseList<Rack, InColumn>> columns_;
  TenantSet tenants_ = 0;  // Those whose rows are not empty.
  std::size_t stocked_ = 0;
  std::size_t hinted_ = 0;
  Recycler<Hint> hints_{&lifeline_};
};

}  // namespace sluice::detail

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "memory/zones.hpp"

namespace sluice::detail {

inline constexpr std::size_t most_tenants = Zones::most_ranges;

using TenantSet = std::uint64_t;
inline constexpr TenantSet everybody = ~TenantSet{0};
constexpr TenantSet only(std::size_t tenant) noexcept { return TenantSet{1} << tenant; }

template <class Visit>
void for_each_tenant(TenantSet tenants, Visit visit) {
  for (; tenants != 0; tenants &= tenants - 1) visit(static_cast<std::size_t>(std::countr_zero(tenants)));
}

// Whose copies a search may evict, and where. See tenancy.hpp.
struct Territory {
  [[nodiscard]] bool includes(std::size_t tenant, Zone where) const noexcept {
    if (zone && where != *zone && where != Zones::astride) return false;
    return (evictable & only(tenant)) != 0 && ((above & only(tenant)) == 0 || where != Zones::inside(tenant));
  }

  TenantSet evictable = everybody;
  TenantSet above = 0;            // These keep what is inside their ranges.
  std::optional<Zone> zone = {};  // The window lies inside this zone, whose range follows.
  Range range = {};
};

}  // namespace sluice::detail

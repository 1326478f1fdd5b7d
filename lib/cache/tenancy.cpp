#include "cache/tenancy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace sluice::detail {
namespace {

double reserved_of(const Tenant& tenant) noexcept { return tenant.reserved.value_or(tenant.quota); }

// To the nearest byte first, so that a third of three blocks is one.
std::size_t share_of(std::size_t size_bytes, double share) noexcept {
  const auto bytes = static_cast<std::size_t>(std::llround(static_cast<long double>(size_bytes) * share));
  return bytes / alignment_bytes * alignment_bytes;
}

constexpr TenantSet only(std::size_t tenant) noexcept { return TenantSet{1} << tenant; }

}  // namespace

void check_tenants(std::span<const Tenant> tenants) {
  constexpr double whole = 1 + 1e-14;  // Allows for rounding in the sums.
  if (tenants.size() > most_tenants) {
    throw Error(Code::invalid_argument, fmt::format("a context has at most {} tenants", most_tenants));
  }
  double all_reserved = 0;
  for (const Tenant& tenant : tenants) {
    const auto require = [&](bool holds, const std::string& problem) {
      if (!holds) throw Error(Code::invalid_argument, fmt::format("tenant '{}' {}", tenant.name, problem));
    };
    require(tenant.quota > 0 && tenant.quota <= 1, "needs a quota above 0, and at most 1");
    require(reserved_of(tenant) >= 0 && reserved_of(tenant) <= tenant.quota,
            "needs a reserved share from 0 to its quota");
    all_reserved += reserved_of(tenant);
    require(all_reserved <= whole,
            fmt::format("brings the reserved shares to {:g} of the pool; lower `reserved`, which is "
                        "the quota by default",
                        all_reserved));
    double above = 0;
    for (const Tenant& other : tenants) above += other.priority > tenant.priority ? reserved_of(other) : 0;
    require(!(tenant.quota + above > whole),
            fmt::format("has a quota of {:g}, but higher priorities reserve {:g} of the pool", tenant.quota,
                        above));
  }
}

Tenancy::Tenancy(std::span<const Tenant> tenants, const Arena& arena, const Ledger& ledger,
                 const Residency& residency)
    : tenants_(tenants),
      arena_(arena),
      ledger_(ledger),
      residency_(residency),
      ranges_(tenants.size()),
      held_(tenants.size()) {}

std::size_t Tenancy::largest_task_bytes(std::size_t tenant, std::size_t capacity_bytes) const noexcept {
  return is_shared() ? share_of(capacity_bytes, tenants_[tenant].quota) : capacity_bytes;
}

std::size_t Tenancy::quota_bytes(std::size_t tenant) const noexcept {
  return share_of(arena_.capacity_bytes(), tenants_[tenant].quota);
}

bool Tenancy::may_admit(const Reservation& reservation) const noexcept {
  if (!is_shared() || held_[reservation.tenant].bytes == 0) return true;
  const Held& held = held_[reservation.tenant];
  std::size_t new_bytes = 0;
  for (const Need& need : reservation.needs) {
    new_bytes += held.grants.contains(need.datum) ? 0 : need.room_bytes;
  }
  return new_bytes <= unheld_bytes(reservation.tenant);
}

std::size_t Tenancy::unheld_bytes(std::size_t tenant) const noexcept {
  if (!is_shared() || held_[tenant].bytes == 0) return SIZE_MAX;
  return quota_bytes(tenant) - std::min(quota_bytes(tenant), held_[tenant].bytes);
}

SLUICE_RARE void Tenancy::hold(const Reservation& reservation) {
  Held& held = held_[reservation.tenant];
  for (const Need& need : reservation.needs) {
    if (held.grants[need.datum]++ == 0) held.bytes += need.room_bytes;
  }
}

SLUICE_RARE void Tenancy::unhold(const Reservation& reservation) {
  Held& held = held_[reservation.tenant];
  for (const Need& need : reservation.needs) {
    if (--held.grants[need.datum] > 0) continue;
    held.grants.erase(need.datum);
    held.bytes -= need.room_bytes;
  }
}

void Tenancy::lay_out_ranges() {
  const std::size_t capacity_bytes = arena_.capacity_bytes();
  if (std::exchange(laid_out_bytes_, capacity_bytes) == capacity_bytes) return;
  for (std::size_t tenant = 0; tenant < tenants_.size(); ++tenant) {
    std::size_t end = capacity_bytes;
    for (std::size_t other = 0; other < tenants_.size(); ++other) {
      const bool is_above =
          std::pair(tenants_[other].priority, tenant) > std::pair(tenants_[tenant].priority, other);
      if (is_above) end -= std::min(end, share_of(capacity_bytes, reserved_of(tenants_[other])));
    }
    ranges_[tenant] = {end - std::min(end, share_of(capacity_bytes, reserved_of(tenants_[tenant]))), end};
  }
}

std::size_t Tenancy::bytes_wanted(const Reservation& reservation) const noexcept {
  std::size_t bytes = residency_.tenant_bytes(reservation.tenant);
  for (const Need& need : reservation.needs) bytes += need.copy ? 0 : need.room_bytes;
  for (const Reservation* other : ledger_.in_force()) {
    if (other == &reservation || other->tenant != reservation.tenant) continue;
    for (const ReservedWindow& window : other->windows) bytes += window.used_bytes;
  }
  return bytes;
}

bool Tenancy::is_within_share(const Reservation& reservation) {
  lay_out_ranges();
  const Range& share = ranges_[reservation.tenant];
  const bool has_room = bytes_wanted(reservation) <= share.end - share.begin;
  return !reservation.contested_copy() && std::ranges::all_of(reservation.needs, [&](const Need& need) {
    return need.room_bytes == 0 || (need.copy ? share.contains(*need.copy) : has_room);
  });
}

Tenancy::Hunts Tenancy::hunts(const Reservation& reservation, bool last_try) {
  lay_out_ranges();
  const std::size_t tenant = reservation.tenant;
  const std::size_t wanted_bytes = bytes_wanted(reservation);
  Territory anywhere{.ranges = ranges_};
  TenantSet over_quota = 0;
  for (std::size_t other = 0; other < tenants_.size(); ++other) {
    if (tenants_[other].priority > tenants_[tenant].priority) anywhere.above |= only(other);
    if (residency_.tenant_bytes(other) > quota_bytes(other)) over_quota |= only(other);
  }
  const auto among = [&](TenantSet evictable, Range range = {}) {
    return Hunt{{evictable, anywhere.above, ranges_, range}};
  };

  Hunts hunts;
  if (wanted_bytes <= ranges_[tenant].end - ranges_[tenant].begin) {
    hunts = {among(~only(tenant), ranges_[tenant]), among(everybody, ranges_[tenant])};
  } else if (wanted_bytes > quota_bytes(tenant)) {
    hunts = {among(only(tenant))};
  } else if (over_quota != 0) {
    hunts = {among(over_quota)};
  }
  if (!hunts.empty() && !last_try) return hunts;
  hunts.insert(hunts.end(), {among(everybody), among(~anywhere.above)});
  if (last_try) hunts.push_back({anywhere, false});
  return hunts;
}

bool Tenancy::spares_shares(const Reservation& reservation) const {
  std::array<std::size_t, most_tenants> taken_bytes = {};
  const auto count = [&](const Copy& victim) { taken_bytes[victim.tenant] += victim.size_bytes; };
  reservation.for_each_victim(count);
  const std::array by_this_one = taken_bytes;
  for (const Reservation* other : ledger_.in_force()) {
    if (other != &reservation) other->for_each_victim(count);
  }
  for (std::size_t other = 0; other < tenants_.size(); ++other) {
    if (by_this_one[other] == 0 || tenants_[other].priority <= tenants_[reservation.tenant].priority) {
      continue;
    }
    if (residency_.tenant_bytes(other) - taken_bytes[other] < ranges_[other].end - ranges_[other].begin) {
      return false;
    }
  }
  return true;
}

}  // namespace sluice::detail

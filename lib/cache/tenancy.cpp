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

std::size_t largest_task_bytes(std::span<const Tenant> tenants, std::size_t tenant,
                               std::size_t capacity_bytes) noexcept {
  return tenants.empty() ? capacity_bytes : share_of(capacity_bytes, tenants[tenant].quota);
}

Tenancy::Tenancy(std::span<const Tenant> tenants, const Arena& arena, const Ledger& ledger,
                 const Residency& residency, Lifeline& lifeline)
    : tenants_(tenants), arena_(arena), ledger_(ledger), residency_(residency) {
  accounts_.reserve(tenants.size());
  while (accounts_.size() < tenants.size()) accounts_.emplace_back(lifeline);
}

Zones Tenancy::divide(std::size_t capacity_bytes) {
  Zones zones;
  for (std::size_t tenant = 0; tenant < tenants_.size(); ++tenant) {
    Account& account = accounts_[tenant];
    account.quota_bytes = share_of(capacity_bytes, tenants_[tenant].quota);
    std::size_t end = capacity_bytes;
    for (std::size_t other = 0; other < tenants_.size(); ++other) {
      if (tenants_[other].priority > tenants_[tenant].priority) account.above |= only(other);
      const bool lies_above =
          std::pair(tenants_[other].priority, tenant) > std::pair(tenants_[tenant].priority, other);
      if (lies_above) end -= std::min(end, share_of(capacity_bytes, reserved_of(tenants_[other])));
    }
    zones.add({end - std::min(end, share_of(capacity_bytes, reserved_of(tenants_[tenant]))), end});
  }
  return zones;
}

bool Tenancy::may_admit(const Reservation& reservation) const noexcept {
  if (!is_shared() || accounts_[reservation.tenant].held_bytes == 0) return true;
  const Account& account = accounts_[reservation.tenant];
  std::size_t new_bytes = 0;
  for (const Need& need : reservation.needs) {
    new_bytes += account.grants.contains(need.datum) ? 0 : need.room_bytes;
  }
  return new_bytes <= unheld_bytes(reservation.tenant);
}

std::size_t Tenancy::unheld_bytes(std::size_t tenant) const noexcept {
  if (!is_shared() || accounts_[tenant].held_bytes == 0) return SIZE_MAX;
  const Account& account = accounts_[tenant];
  return account.quota_bytes - std::min(account.quota_bytes, account.held_bytes);
}

SLUICE_RARE void Tenancy::hold(const Reservation& reservation) {
  Account& account = accounts_[reservation.tenant];
  for (const Need& need : reservation.needs) {
    if (account.grants[need.datum]++ == 0) account.held_bytes += need.room_bytes;
  }
}

SLUICE_RARE void Tenancy::unhold(const Reservation& reservation) {
  Account& account = accounts_[reservation.tenant];
  for (const Need& need : reservation.needs) {
    const auto grants = account.grants.find(need.datum);
    if (--grants->second > 0) continue;
    account.grants.erase(grants);
    account.held_bytes -= need.room_bytes;
  }
}

TenantSet Tenancy::over_quota() const noexcept {
  TenantSet found = 0;
  for (std::size_t tenant = 0; tenant < tenants_.size(); ++tenant) {
    if (residency_.tenant_bytes(tenant) > accounts_[tenant].quota_bytes) found |= only(tenant);
  }
  return found;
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

bool Tenancy::is_within_share(const Reservation& reservation) const {
  const Range& range = share(reservation.tenant);
  const bool has_room = bytes_wanted(reservation) <= range.size_bytes();
  return !reservation.contested_copy() && std::ranges::all_of(reservation.needs, [&](const Need& need) {
    return need.room_bytes == 0 || (need.copy ? range.contains(*need.copy) : has_room);
  });
}

Tenancy::Hunts Tenancy::hunts(const Reservation& reservation, bool last_try) const {
  const std::size_t tenant = reservation.tenant;
  const std::size_t wanted_bytes = bytes_wanted(reservation);
  const TenantSet above = accounts_[tenant].above;
  const auto among = [&](TenantSet evictable) { return Territory{evictable, above}; };
  const auto in_share_among = [&](TenantSet evictable) {
    return Territory{evictable, above, Zones::inside(tenant), share(tenant)};
  };

  Hunts hunts;
  if (wanted_bytes <= share(tenant).size_bytes()) {
    hunts.push_back({in_share_among(~only(tenant))});
    hunts.push_back({in_share_among(everybody)});
  } else if (wanted_bytes > accounts_[tenant].quota_bytes) {
    hunts.push_back({among(only(tenant))});
  } else if (const TenantSet greedy = over_quota(); greedy != 0) {
    hunts.push_back({among(greedy)});
  }
  if (!hunts.empty() && !last_try) return hunts;
  hunts.push_back({.territory = among(everybody), .is_thorough = above == 0});
  if (above == 0) return hunts;
  hunts.push_back({.territory = among(~above), .is_thorough = last_try});
  if (last_try) hunts.push_back({.territory = among(everybody), .is_thorough = true, .spares_shares = false});
  return hunts;
}

bool Tenancy::spares_shares(const Reservation& reservation) const {
  TenantSet losers = 0;
  reservation.for_each_victim([&](const Copy& victim) { losers |= only(victim.tenant); });
  losers &= accounts_[reservation.tenant].above;
  if (losers == 0) return true;

  std::array<std::size_t, most_tenants> taken_bytes = {};
  for (const Reservation* each : ledger_.in_force()) {
    each->for_each_victim([&](const Copy& victim) { taken_bytes[victim.tenant] += victim.size_bytes; });
  }
  bool spares = true;
  for_each_tenant(losers, [&](std::size_t loser) {
    spares &= residency_.tenant_bytes(loser) - taken_bytes[loser] >= share(loser).size_bytes();
  });
  return spares;
}

}  // namespace sluice::detail

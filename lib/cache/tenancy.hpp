// How a device's pool is divided among tenants.
//
// Each tenant's reserved share is a range of addresses. The ranges are stacked down from the top of the pool,
// highest priority first, and a tenant fills its own before it goes elsewhere. A copy inside its tenant's
// range is never evicted for a lower priority. So whatever the fragmentation, a tenant can clear everything
// below the ranges of those above it, and that run is at least its quota: this is what lets protection and
// progress hold together.
#pragma once

#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "cache/residency.hpp"
#include "sluice/options.hpp"

namespace sluice::detail {

// Throws Error unless every promise can be kept.
void check_tenants(std::span<const Tenant> tenants);
// The most that one of a tenant's tasks may take of a pool of this size.
std::size_t largest_task_bytes(std::span<const Tenant> tenants, std::size_t tenant,
                               std::size_t capacity_bytes) noexcept;

class Tenancy {
 public:
  // Where a request may look for room.
  struct Hunt {
    Territory territory = {};
    bool is_thorough = false;  // Nothing that is tried later would find a window that this one misses.
    // Fails if it would leave a higher priority with fewer bytes than its share.
    bool spares_shares = true;
  };
  using Hunts = boost::container::static_vector<Hunt, 5>;

  Tenancy(std::span<const Tenant> tenants, const Arena& arena, const Ledger& ledger,
          const Residency& residency, Lifeline& lifeline);

  // Works out the shares and quotas of a pool of this size.
  [[nodiscard]] Zones divide(std::size_t capacity_bytes);

  [[nodiscard]] bool is_shared() const noexcept { return !tenants_.empty(); }
  [[nodiscard]] std::span<const Tenant> tenants() const noexcept { return tenants_; }

  // Whether all that the reservation needs is in its tenant's share, or has room there. It must have been
  // looked up, or be in force.
  [[nodiscard]] bool is_within_share(const Reservation& reservation) const;
  // In order of preference. Only the first waiter's `last_try` goes beyond what the tenant is entitled to.
  [[nodiscard]] Hunts hunts(const Reservation& reservation, bool last_try) const;
  // Whether the reservations in force, of which this is one, leave each higher priority its share.
  [[nodiscard]] bool spares_shares(const Reservation& reservation) const;

  // A tenant's grants hold at most its quota at once. A datum that several of them hold counts once.
  [[nodiscard]] bool may_admit(const Reservation& reservation) const noexcept;
  // What is left of its quota, or no limit while it holds nothing.
  [[nodiscard]] std::size_t unheld_bytes(std::size_t tenant) const noexcept;
  void hold(const Reservation& reservation);
  void unhold(const Reservation& reservation);

 private:
  struct Account {
    explicit Account(Lifeline& lifeline) : grants(&lifeline) {}

    TenantSet above = 0;  // The higher priorities.
    std::size_t quota_bytes = 0;
    std::pmr::unordered_map<const Datum*, std::size_t> grants;  // How many of its grants hold each datum.
    std::size_t held_bytes = 0;
  };

  [[nodiscard]] const Range& share(std::size_t tenant) const noexcept {
    return arena_.zones().range(Zones::inside(tenant));
  }
  [[nodiscard]] TenantSet over_quota() const noexcept;
  // What its tenant would have if this and the reservations in force were committed.
  [[nodiscard]] std::size_t bytes_wanted(const Reservation& reservation) const noexcept;

  const std::span<const Tenant> tenants_;
  const Arena& arena_;
  const Ledger& ledger_;
  const Residency& residency_;
  std::vector<Account> accounts_;
};

}  // namespace sluice::detail

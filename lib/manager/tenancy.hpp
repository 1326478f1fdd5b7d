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

#include "manager/window_search.hpp"

namespace sluice::detail {

// Throws Error unless every promise can be kept.
void check_tenants(std::span<const Tenant> tenants);

class Tenancy {
 public:
  // Where a request may look for room.
  struct Hunt {
    Territory territory;
    // Fails if it would leave a higher priority with fewer bytes than its share.
    bool spares_reserves = true;
  };
  using Hunts = boost::container::static_vector<Hunt, 5>;

  Tenancy(Device& device, std::span<const Tenant> tenants);

  [[nodiscard]] bool is_shared() const noexcept { return !tenants_.empty(); }
  // The most that one of the tenant's tasks may take.
  [[nodiscard]] std::size_t largest_task_bytes(std::size_t tenant) const noexcept;

  // In order of preference. Only the first waiter's `last_try` goes beyond what the tenant is entitled to.
  [[nodiscard]] Hunts hunts(const Request& request, std::size_t missing_bytes, bool last_try);
  // Whether the claims so far, with this request's, leave each higher priority its share.
  [[nodiscard]] bool spares_reserves(const Request& request) const;

  // A tenant's grants hold at most its quota at once. A datum that several of them hold counts once.
  [[nodiscard]] bool may_admit(const Request& request) const noexcept;
  void hold(const Request& request);
  void unhold(const Request& request);

 private:
  struct Held {
    std::unordered_map<const Datum*, std::size_t> grants;
    std::size_t bytes = 0;
  };

  void lay_out_ranges();
  [[nodiscard]] std::size_t quota_bytes(std::size_t tenant) const noexcept;

  Device& device_;
  const std::span<const Tenant> tenants_;
  std::vector<Range> ranges_;
  std::vector<Held> held_;
};

}  // namespace sluice::detail

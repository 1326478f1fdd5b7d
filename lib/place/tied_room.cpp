#include "place/tied_room.hpp"

#include <algorithm>
#include <vector>

namespace sluice::detail {

SLUICE_RARE TiedRoom::TiedRoom(const Cache& cache, Ties::Grants& grants, Lifeline& lifeline)
    : cache_(cache), copies_(&lifeline) {
  for (auto& [named, knot] : grants) {
    const Request& grant = *named.request;
    knot.holds_room =
        grant.enrolled_serial == named.serial && grant.stage.is_granted() && grant.room_bytes > 0;
    if (!knot.holds_room) continue;
    for (const FlowState& flow : grant.flows) {
      if (!flow.copy->in_pool()) continue;
      Tied& tied = copies_[flow.datum];
      tied.copy = flow.copy;
      if (tied.holds++ == 0) bytes_ += flow.copy->size_bytes;
      if ((tied.tenants & only(grant.tenant)) == 0) tenant_bytes_[grant.tenant] += flow.copy->size_bytes;
      tied.tenants |= only(grant.tenant);
    }
  }
  widest_gap_bytes_ = widest_gap_bytes(lifeline);
}

bool TiedRoom::is_all_that_is_held() const noexcept {
  return bytes_ == cache_.residency.held_bytes() && std::ranges::all_of(copies_, [](const auto& entry) {
           return entry.second.holds == entry.second.copy->holds;
         });
}

bool TiedRoom::keeps_out(const Request& waiter) const {
  std::size_t in_pool_bytes = bytes_;
  std::size_t of_tenant_bytes = tenant_bytes_[waiter.tenant];
  for (const Need& need : waiter.parking.reservation.needs) {
    const auto found = copies_.find(need.datum);
    const TenantSet holders = found == copies_.end() ? 0 : found->second.tenants;
    if (holders == 0 && need.room_bytes > widest_gap_bytes_) return true;
    if (holders == 0) in_pool_bytes += need.room_bytes;
    if ((holders & only(waiter.tenant)) == 0) of_tenant_bytes += need.room_bytes;
  }
  const Tenancy& tenancy = cache_.tenancy;
  return in_pool_bytes > cache_.arena.capacity_bytes() ||
         (tenancy.is_shared() && tenant_bytes_[waiter.tenant] > 0 &&
          of_tenant_bytes > tenancy.quota_bytes(waiter.tenant));
}

std::size_t TiedRoom::widest_gap_bytes(Lifeline& lifeline) const {
  std::pmr::vector<const Copy*> by_address(&lifeline);
  for (const auto& [datum, tied] : copies_) by_address.push_back(tied.copy);
  std::ranges::sort(by_address, {}, &Copy::offset);
  std::size_t widest = 0;
  std::size_t begin = 0;
  for (const Copy* copy : by_address)
    widest = std::max(widest, copy->offset - std::exchange(begin, copy->end()));
  return std::max(widest, cache_.arena.capacity_bytes() - begin);
}

}  // namespace sluice::detail

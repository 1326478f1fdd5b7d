#include "place/siding.hpp"

#include <algorithm>

namespace sluice::detail {

// A waiter goes on counting a datum as resident or held once it has been recalled for that, so one that comes
// and goes recalls it only once.
SLUICE_RARE void Siding::put_aside(Request& request) {
  forget(request);
  Traits traits(request.tenant, lifeline_);
  for (Need& need : request.parking.reservation.needs) {
    const auto* copy = static_cast<const Copy*>(need.datum->find(cache_.residency.device()).replica);
    need.was_held |= copy && copy->holds > 0;
    if (copy || need.was_loaded || need.was_held) {
      traits.resident_data.push_back(need.datum);
    } else {
      traits.missing_sizes.push_back(need.room_bytes);
      users_.emplace(need.datum, Change::loading, &request);
    }
    if (!need.was_held) {
      traits.least_bytes += need.room_bytes;
      users_.emplace(need.datum, Change::holding, &request);
    }
  }
  std::ranges::sort(traits.missing_sizes);
  std::ranges::sort(traits.resident_data);
  const auto group = groups_.try_emplace(std::move(traits)).first;
  group_of_.emplace(&request, group);
  lines_.erase(request);
  group->second.waiters.insert(request);
}

SLUICE_RARE void Siding::send_scouts() {
  for (auto group = groups_.begin(); group != groups_.end();) {
    const std::size_t tenant = group->first.tenant;
    if (group->first.least_bytes > std::min(cache_.unheld_bytes(), cache_.tenancy.unheld_bytes(tenant))) {
      group = groups_.lower_bound(Traits(tenant + 1, lifeline_));
    } else {
      send_scout(group++);
    }
  }
}

// A scout that has not had its turn yet gives way to a sooner waiter.
void Siding::send_scout(Groups::iterator group) {
  auto& [waiters, scout] = group->second;
  if (waiters.empty()) return;
  Request& first = *waiters.begin();
  if (scout && Sooner{}(*scout, first)) return;
  if (scout) group_of_.erase(scout);
  leave_group(group->second, first);
  scout = &first;
}

SLUICE_RARE void Siding::follow(const Request& scout) {
  const auto group = group_of_.at(&scout);
  const bool has_more = !group->second.waiters.empty();
  forget(scout);
  if (has_more) send_scout(group);
}

SLUICE_RARE void Siding::recall(Request& request) {
  const auto entry = group_of_.find(&request);
  if (entry == group_of_.end()) return;
  if (Group& group = entry->second->second; group.scout != &request) leave_group(group, request);
  forget(request);
}

SLUICE_RARE bool Siding::recall_users(const Datum& datum, Change change) {
  for (bool any = false;; any = true) {
    const auto user = users_.lower_bound({&datum, change, nullptr});
    if (user == users_.end()) return any;
    const auto [used, awaited, request] = *user;
    if (used != &datum || awaited != change) return any;
    Need& need = *std::ranges::find(request->parking.reservation.needs, &datum, &Need::datum);
    need.was_loaded = true;
    need.was_held |= change == Change::holding;
    recall(*request);
  }
}

void Siding::append_to(std::pmr::vector<Request*>& all) {
  for (auto& [traits, group] : groups_) {
    for (Request& request : group.waiters) all.push_back(&request);
  }
}

void Siding::leave_group(Group& group, Request& request) {
  group.waiters.erase(Line::s_iterator_to(request));
  for (const Need& need : request.parking.reservation.needs) {
    users_.erase({need.datum, Change::loading, &request});
    users_.erase({need.datum, Change::holding, &request});
  }
  request.parking.blocked_at = 0;
  lines_.insert(request);
}

// For a request that is in a line, or has left it.
void Siding::forget(const Request& request) {
  const auto entry = group_of_.extract(&request);
  if (!entry) return;
  Group& group = entry.mapped()->second;
  if (group.scout == &request) group.scout = nullptr;
  if (!group.scout && group.waiters.empty()) groups_.erase(entry.mapped());
}

}  // namespace sluice::detail

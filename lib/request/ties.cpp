#include "request/ties.hpp"

#include <algorithm>

#include "request/venue.hpp"

namespace sluice::detail {
namespace {

Ties::Urgency urgency_of(const Request& waiter) noexcept {
  return {waiter.priority, UINT64_MAX - waiter.parking.tied_at};
}

}  // namespace

SLUICE_RARE void Ties::add(Request& waiter) {
  const std::lock_guard lock(mutex_);
  waiter.parking.tied_at = version_;
  share_of(waiter.venue).waiters.emplace(urgency_of(waiter), &waiter);
  for (const NamedGrant& grant : waiter.holding) ++share_of(grant.request->venue).grants[grant].waiters;
  note_change();
}

SLUICE_RARE void Ties::remove(const Request& waiter) {
  const std::lock_guard lock(mutex_);
  share_of(waiter.venue).waiters.erase(urgency_of(waiter));
  for (const NamedGrant& grant : waiter.holding) {
    Grants& grants = share_of(grant.request->venue).grants;
    if (--grants[grant].waiters == 0) grants.erase(grant);
  }
  note_change();
}

void Ties::note_change() {
  ++version_;
  for (const auto& [venue, share] : shares_) {
    if (!share.waiters.empty()) venue->inbox().post({Mail::Kind::ties_changed});
  }
}

// Only its own device can end a waiter, so that one is asked to judge again, and comes to the same loser.
Request* Ties::find_loser(const Venue& asker) {
  const auto may_move = [&](const auto& entry) {
    return !entry.second.waiters.empty() && entry.second.stuck_at != version_;
  };
  if (std::ranges::any_of(shares_, may_move)) return nullptr;
  Request* loser = nullptr;
  for (const auto& [venue, share] : shares_) {
    const auto first = std::ranges::find_if(
        share.waiters, [&](const auto& entry) { return is_in_somebodys_way(*entry.second); });
    if (first != share.waiters.end() && (!loser || first->first < urgency_of(*loser))) loser = first->second;
  }
  if (!loser || &loser->venue == &asker) return loser;
  loser->venue.inbox().post({Mail::Kind::ties_changed});
  return nullptr;
}

bool Ties::is_in_somebodys_way(const Request& waiter) {
  return std::ranges::any_of(waiter.holding, [&](const NamedGrant& grant) {
    const Share& share = shares_.at(&grant.request->venue);
    return !share.waiters.empty() && share.grants.at(grant).holds_room;
  });
}

}  // namespace sluice::detail

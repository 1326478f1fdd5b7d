#include "request/ties.hpp"

#include <algorithm>
#include <set>

#include "cache/tenancy.hpp"
#include "request/venue.hpp"

namespace sluice::detail {
namespace {

using Edges = std::pmr::set<std::pair<const Venue*, const Venue*>>;

template <class Visit>
void for_each_tie(const Request& waiter, Visit visit) {
  for (const std::shared_ptr<NamedGrant>& grant : waiter.holding) {
    if (!grant->is_released) visit(*grant);
  }
}

// Adds an edge for each path. There are only as many points as devices.
void close_transitively(Edges& edges) {
  for (std::size_t known = 0; std::exchange(known, edges.size()) < edges.size();) {
    for (const auto& [from, by] : edges) {
      for (auto next = edges.lower_bound({by, nullptr}); next != edges.end() && next->first == by; ++next) {
        edges.emplace(from, next->second);
      }
    }
  }
}

}  // namespace

SLUICE_RARE std::shared_ptr<NamedGrant> Ties::name(Request& grant) {
  const std::lock_guard lock(mutex_);
  if (grant.as_named) return grant.as_named;
  NamedGrant named{&grant.venue, grant.tenant};
  for (const FlowState& flow : grant.flows) {
    if (flow.copy && flow.copy->in_pool()) {
      named.pieces.push_back({flow.datum, flow.copy->offset, flow.copy->size_bytes});
    }
  }
  return grant.as_named = std::make_shared<NamedGrant>(std::move(named));
}

SLUICE_RARE bool Ties::is_named(const Request& grant) {
  const std::lock_guard lock(mutex_);
  return grant.as_named.use_count() > 1;
}

SLUICE_RARE void Ties::note_released(Request& grant) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<NamedGrant> named = std::move(grant.as_named);
  named->is_released = true;
  if (named->waiters == 0) return;
  Share& share = share_of(grant.venue);
  share.room.remove(*named);
  share.is_jammed = share.report.is_quiet = false;
}

SLUICE_RARE void Ties::remove(Request& waiter) {
  const std::lock_guard lock(mutex_);
  waiters_.erase(urgency_of(waiter));
  for_each_tie(waiter, [&](NamedGrant& grant) {
    if (--grant.waiters > 0) return;
    Share& share = share_of(*grant.device);
    share.room.remove(grant);
    share.is_jammed = false;
  });
}

// Only its own device can end a waiter, so that one is asked to judge again.
SLUICE_RARE Request* Ties::judge(Venue& device, const Report& report, std::span<Request* const> newcomers) {
  const std::lock_guard lock(mutex_);
  Share& share = share_of(device);
  const Report before = std::exchange(share.report, report);
  if (report.capacity_bytes != before.capacity_bytes || !newcomers.empty()) share.is_jammed = false;
  is_worth_searching_ |= report.is_draining && !before.is_draining;
  for (Request* newcomer : newcomers) add(*newcomer);
  look_for_jam(share);
  if (!is_worth_searching_) return nullptr;

  Request* loser = choose_loser(find_deadlocked());
  is_worth_searching_ = loser != nullptr;
  if (!loser || &loser->venue == &device) return loser;
  loser->venue.inbox().post({Mail::Kind::ties_changed});
  return nullptr;
}

Ties::Urgency Ties::urgency_of(const Request& waiter) noexcept {
  return {waiter.priority, UINT64_MAX - waiter.parking.tied_at};
}

void Ties::add(Request& waiter) {
  waiter.parking.tied_at = ++arrivals_;
  waiters_.emplace(urgency_of(waiter), &waiter);
  for_each_tie(waiter, [&](NamedGrant& grant) {
    if (grant.waiters++ > 0) return;
    Share& share = share_of(*grant.device);
    share.room.add(grant);
    look_for_jam(share);
  });
  is_worth_searching_ |= is_stuck(waiter);
}

// This catches what counting bytes and gaps misses, such as two needs with one gap between them.
void Ties::look_for_jam(Share& share) noexcept {
  if (share.is_jammed || !share.report.is_quiet || share.report.held_grants != share.room.grants()) return;
  share.is_jammed = is_worth_searching_ = true;
}

bool Ties::is_kept_out(const Request& waiter, const TiedRoom& room, const Report& report) {
  if (room.grants() == 0) return false;
  if (report.is_draining) return true;
  const std::size_t quota_bytes =
      largest_task_bytes(waiter.venue.commons().options().tenants, waiter.tenant, report.capacity_bytes);
  return waiter.room_bytes <= report.capacity_bytes &&
         room.keeps_out(waiter.parking.reservation, report.capacity_bytes, quota_bytes);
}

// One that is larger than the pool waits for a limit to be lifted.
bool Ties::is_stuck(const Request& waiter) {
  const Share& share = share_of(waiter.venue);
  const bool is_in_jam = share.is_jammed && share.loosened == 0 && share.room.grants() > 0 &&
                         waiter.room_bytes <= share.report.capacity_bytes;
  return is_in_jam || is_kept_out(waiter, share.room, share.report);
}

// The least urgent first. Trying the smallest first usually frees all who can be in one round.
Ties::Waiters Ties::find_deadlocked() {
  Waiters left(&lifeline_);
  Waiters freed(&lifeline_);
  for (const auto& [urgency, waiter] : waiters_) left.push_back(waiter);
  std::ranges::sort(left, {}, &Request::room_bytes);
  const auto comes_free = [&](Request* waiter) {
    if (is_stuck(*waiter)) return false;
    loosen(*freed.emplace_back(waiter));
    return true;
  };
  while (std::erase_if(left, comes_free) > 0) {
  }
  for (const Request* waiter : freed) tighten(*waiter);
  std::ranges::sort(left, {}, [](const Request* waiter) { return urgency_of(*waiter); });
  return left;
}

void Ties::loosen(const Request& waiter) {
  for_each_tie(waiter, [&](NamedGrant& grant) {
    if (--grant.waiters > 0) return;
    Share& share = share_of(*grant.device);
    share.room.remove(grant);
    ++share.loosened;
  });
}

void Ties::tighten(const Request& waiter) {
  for_each_tie(waiter, [&](NamedGrant& grant) {
    if (grant.waiters++ > 0) return;
    Share& share = share_of(*grant.device);
    share.room.add(grant);
    --share.loosened;
  });
}

// One that blocks itself has to back off whatever the others do. And one that only waits behind a cycle does
// not have to at all.
Request* Ties::choose_loser(const Waiters& deadlocked) {
  Edges waits_for(&lifeline_);
  for (Request* waiter : deadlocked) {
    if (blocks_itself(*waiter)) return waiter;
    for_each_tie(*waiter, [&](const NamedGrant& grant) { waits_for.emplace(grant.device, &waiter->venue); });
  }
  close_transitively(waits_for);
  const auto loser = std::ranges::find_if(deadlocked, [&](const Request* waiter) {
    bool is_on_cycle = false;
    for_each_tie(*waiter, [&](const NamedGrant& grant) {
      is_on_cycle |= waits_for.contains({&waiter->venue, grant.device});
    });
    return is_on_cycle;
  });
  return loser == deadlocked.end() ? nullptr : *loser;
}

bool Ties::blocks_itself(const Request& waiter) {
  TiedRoom own(lifeline_);
  for_each_tie(waiter, [&](const NamedGrant& grant) {
    if (grant.device == &waiter.venue) own.add(grant);
  });
  return is_kept_out(waiter, own, share_of(waiter.venue).report);
}

}  // namespace sluice::detail

// The rounds of a request for a lease, and when it is granted.
#include <fmt/format.h>

#include <algorithm>

#include "share/arbiter_state.hpp"

namespace sluice::share {

using detail::minus;
using detail::sum;

Decision Arbiter::State::serve(Lock& lock, Waiter& waiter) {
  // Even with no time left, a refusal should have true figures.
  constexpr std::chrono::milliseconds least_patience{500};
  const LeaseRequest& request = waiter.request;
  const auto time_left = [&] {
    return std::chrono::ceil<std::chrono::milliseconds>(waiter.deadline - Clock::now());
  };
  for (bool probes = request.counts_held;;) {
    Result<Overview> now = probes ? probe_and_look(lock, std::clamp<std::chrono::milliseconds>(
                                                             time_left(), least_patience, probe_patience))
                                  : look(lock);
    if (Status dismissed = dismissal(waiter); !dismissed) return {dismissed, waiter.victims};
    if (!now) return {now.status(), waiter.victims};
    note_memory_seen(waiter, *now);
    // Otherwise the card's free figure settles it, and no consumer need be troubled.
    const bool rests_on_beliefs = request.exclusive || counts_any_held();
    const bool has_room = can_grant(waiter, *now);
    if (has_room && (probes || !rests_on_beliefs)) return grant(waiter, std::move(*now));

    const bool is_over = time_left().count() <= 0 || request.bytes > now->total_bytes;
    if (is_over && probes) {
      return {detail::refusal(request, *now, waiter.victims, ahead_of(waiter).size()), waiter.victims, *now};
    }
    if (has_room || is_over) {
      probes = true;
      continue;
    }
    seat(waiter);
    if (waiter.is_crowded_out) return {dismissal(waiter), waiter.victims};
    const bool is_its_turn = may_reclaim(waiter);
    probes = is_its_turn && !probes;
    if (probes || (is_its_turn && make_room(lock, waiter, *now))) continue;
    changed_.wait_until(lock, std::min(waiter.deadline, Clock::now() + poll_));
  }
}

void Arbiter::State::note_memory_seen(Waiter& waiter, const Overview& now) {
  if (waiter.victims.empty() || !waiter.victims.back().failure.empty()) return;
  Victim& last = waiter.victims.back();
  last.seen_bytes = std::max(last.seen_bytes, minus(now.free_bytes, waiter.free_before_last_victim));
}

Status Arbiter::State::dismissal(const Waiter& waiter) const {
  if (closed_) return Error(Code::cancelled, "the arbiter is closing");
  if (waiter.request.withdrawal.stop_requested()) return Error(Code::cancelled, "the request was withdrawn");
  if (!waiter.is_crowded_out) return {};
  return Error(Code::busy,
               fmt::format("{} requests may wait, and this one was the least urgent of more", most_waiting_));
}

// Only a request that has to wait takes a seat, so one that is met at once costs nobody theirs.
void Arbiter::State::seat(Waiter& waiter) {
  if (std::exchange(waiter.is_seated, true)) return;
  std::size_t seated = 0;
  for (Waiter* each : queue_) {
    if (!each->is_seated || !each->still_wants() || ++seated <= most_waiting_) continue;
    each->is_crowded_out = true;
    changed_.notify_all();
  }
}

std::vector<const LeaseRequest*> Arbiter::State::ahead_of(const Waiter& waiter) const {
  std::vector<const LeaseRequest*> requests;
  for (auto ahead = queue_.begin(); *ahead != &waiter; ++ahead) {
    if ((*ahead)->still_wants()) requests.push_back(&(*ahead)->request);
  }
  return requests;
}

// What the holder has toward a request. Memory that it has promised to give back is no longer its own.
std::size_t Arbiter::State::counted_bytes(const LeaseRequest& request, const Overview& now,
                                          bool with_load) const {
  const auto holder = std::ranges::find(now.consumers, request.holder, &Belief::name);
  if (!request.counts_held || holder == now.consumers.end() || is_letting_go(holder->name)) return 0;
  const bool is_known = roster_.find(holder->name)->probe_failure.empty();
  const std::size_t held_bytes = is_known ? loads_.real_bytes(holder->name, holder->bytes) : 0;
  return minus(std::max(held_bytes, with_load ? holder->loading_bytes : 0),
               book_.bytes_leased_to(request.holder));
}

std::size_t Arbiter::State::needed_bytes(const LeaseRequest& request, const Overview& now) const {
  return minus(request.bytes, counted_bytes(request, now, true));
}

bool Arbiter::State::can_grant(const Waiter& waiter, const Overview& now) const {
  const LeaseRequest& request = waiter.request;
  std::size_t wanted_bytes = sum({now.set_aside_bytes, needed_bytes(request, now)});
  for (const LeaseRequest* ahead : ahead_of(waiter)) {
    if (request.exclusive || ahead->exclusive) return false;
    // Two requests of one holder cannot both count what it has.
    wanted_bytes =
        sum({wanted_bytes, ahead->holder == request.holder ? ahead->bytes : needed_bytes(*ahead, now)});
  }
  // A consumer that is being told to let go must not come to hold a lease meanwhile.
  if (book_.has_exclusive() || asking_.contains(request.holder)) return false;
  if (wanted_bytes > now.free_bytes || request.bytes > now.total_bytes) return false;
  if (!request.exclusive) return true;
  const detail::Tally tally = detail::tally_of(waiter.victims);
  const auto is_in_the_way = [&](const Belief& consumer) { return detail::is_in_the_way(consumer, request); };
  return now.leases.empty() && asking_.empty() && std::ranges::none_of(now.consumers, is_in_the_way) &&
         tally.seen_bytes >= tally.promised_bytes / 2;
}

Decision Arbiter::State::grant(Waiter& waiter, Overview now) {
  std::vector<std::string> displaced;
  for (const Victim& victim : waiter.victims) {
    if (std::ranges::count(displaced, victim.name) == 0) displaced.push_back(victim.name);
  }
  const std::size_t used_bytes = counted_bytes(waiter.request, now, false);
  return {book_.grant(waiter.request, used_bytes, std::move(displaced)), waiter.victims, std::move(now)};
}

}  // namespace sluice::share

// The rounds of a request for a lease.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/saturating.hpp"

namespace sluice::share {
namespace {

using detail::minus;
using detail::most_of;
using detail::sum;

struct Tally {
  std::size_t promised_bytes = 0;
  std::size_t seen_bytes = 0;
};

Tally tally_of(const std::vector<Victim>& victims) {
  Tally tally;
  for (const Victim& victim : victims) {
    tally = {sum({tally.promised_bytes, victim.promised_bytes}), sum({tally.seen_bytes, victim.seen_bytes})};
  }
  return tally;
}

// One that kept its word may be asked again, if it has reloaded or has more to give.
bool has_let_down(const std::vector<Victim>& victims, const std::string& name) {
  return std::ranges::any_of(victims, [&](const Victim& victim) {
    return victim.name == name &&
           (!victim.failure.empty() || victim.seen_bytes < most_of(victim.promised_bytes));
  });
}

}  // namespace

Decision Arbiter::State::serve(Lock& lock, Waiter& waiter) {
  // Even with no time left, a refusal should have true figures.
  constexpr std::chrono::milliseconds least_patience{500};
  for (bool just_probed = false;;) {
    Result<Overview> now = look(lock);
    if (closed_) return {Error(Code::cancelled, "the arbiter is closing"), waiter.victims};
    if (!now) return {now.status(), waiter.victims};
    if (!waiter.victims.empty() && waiter.victims.back().failure.empty()) {
      Victim& last = waiter.victims.back();
      last.seen_bytes = std::max(last.seen_bytes, minus(now->free_bytes, waiter.free_before_last_victim));
    }
    if ((just_probed || !waiter.request.exclusive) && can_grant(waiter, *now)) {
      return grant(waiter, std::move(*now));
    }

    const auto time_left = std::chrono::ceil<std::chrono::milliseconds>(waiter.deadline - Clock::now());
    const bool is_over = time_left.count() <= 0 || waiter.request.bytes > now->total_bytes;
    if (is_over && just_probed) {
      const auto ahead = std::distance(queue_.begin(), std::ranges::find(queue_, &waiter));
      return {detail::refusal(waiter.request, *now, waiter.victims, static_cast<std::size_t>(ahead)),
              waiter.victims, *now};
    }
    const bool is_its_turn = may_reclaim(waiter);
    if (!just_probed && (is_its_turn || is_over)) {
      probe(lock, std::clamp<std::chrono::milliseconds>(time_left, least_patience, probe_patience));
      just_probed = true;
      continue;
    }
    just_probed = false;
    if (is_its_turn && (reclaim(lock, waiter, *now, false) || reclaim(lock, waiter, *now, true))) continue;
    changed_.wait_until(lock, std::min(waiter.deadline, Clock::now() + poll_));
  }
}

bool Arbiter::State::can_grant(const Waiter& waiter, const Overview& now) const {
  const LeaseRequest& request = waiter.request;
  std::size_t wanted_bytes = sum({now.set_aside_bytes, request.bytes});
  for (auto ahead = queue_.begin(); *ahead != &waiter; ++ahead) {
    if (request.exclusive || (*ahead)->request.exclusive) return false;
    wanted_bytes = sum({wanted_bytes, (*ahead)->request.bytes});
  }
  // A consumer that is being told to let go must not come to hold a lease meanwhile.
  if (book_.has_exclusive() || wanted_bytes > now.free_bytes || (asked_ && asked_->name == request.holder)) {
    return false;
  }
  if (!request.exclusive) return true;
  const Tally tally = tally_of(waiter.victims);
  const auto is_in_the_way = [&](const Belief& consumer) { return detail::is_in_the_way(consumer, request); };
  return now.leases.empty() && !asked_ && std::ranges::none_of(now.consumers, is_in_the_way) &&
         tally.seen_bytes >= tally.promised_bytes / 2;
}

Decision Arbiter::State::grant(Waiter& waiter, Overview now) {
  std::vector<std::string> displaced;
  for (const Victim& victim : waiter.victims) {
    if (std::ranges::count(displaced, victim.name) == 0) displaced.push_back(victim.name);
  }
  return {book_.grant(waiter.request, std::move(displaced)), waiter.victims, std::move(now)};
}

bool Arbiter::State::may_reclaim(const Waiter& waiter) const {
  return queue_.front() == &waiter && !asked_ && Clock::now() >= settling_.until && !book_.has_exclusive();
}

// Returns whether it asked anybody.
bool Arbiter::State::reclaim(Lock& lock, Waiter& waiter, const Overview& now, bool retries_the_slow) {
  const LeaseRequest& request = waiter.request;
  if (request.exclusive && !now.leases.empty()) return false;
  std::vector<detail::Candidate> candidates;
  std::size_t offered_bytes = 0;
  const std::vector<detail::Roster::Entry> entries = roster_.entries();
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Belief& belief = now.consumers[index];
    if (detail::protection(belief, request)) {
      if (detail::is_in_the_way(belief, request)) return false;
    } else if (!has_let_down(waiter.victims, belief.name) ||
               (retries_the_slow && waiter.slow_victims.contains(belief.name))) {
      candidates.push_back({entries[index].consumer,
                            {belief.bytes, false, entries[index].holding.divisible},
                            entries[index].last_used});
      offered_bytes = sum({offered_bytes, belief.bytes});
    } else if (detail::is_in_the_way(belief, request)) {
      return false;
    }
  }
  const std::size_t wanted_bytes = sum({now.set_aside_bytes, request.bytes});
  const std::size_t short_bytes =
      std::max(minus(wanted_bytes, now.free_bytes), request.exclusive ? offered_bytes : 0);
  const Tally tally = tally_of(waiter.victims);
  const detail::Candidate* victim =
      first_victim(candidates, short_bytes, minus(tally.promised_bytes, tally.seen_bytes));
  if (!victim || short_bytes == 0) return false;
  ask(lock, waiter, *victim, short_bytes, now.free_bytes);
  return true;
}

void Arbiter::State::ask(Lock& lock, Waiter& waiter, const detail::Candidate& victim, std::size_t short_bytes,
                         std::size_t free_bytes) {
  const Consumer& consumer = *victim.consumer;
  const std::size_t bytes =
      victim.holding.divisible ? std::min(victim.holding.bytes, short_bytes) : victim.holding.bytes;
  Status outcome = consumer.restore ? book_.owe(consumer.name, victim.holding.bytes) : Status();
  if (outcome) {
    // One that shrinks does so between its tasks, however long they are.
    const auto time_left =
        std::max(std::chrono::ceil<std::chrono::milliseconds>(waiter.deadline - Clock::now()),
                 std::chrono::milliseconds(1));
    const auto patience = victim.holding.divisible ? time_left : std::min(settle_, time_left);
    outcome = tell(lock, consumer, victim.holding.bytes - bytes,
                   [&] { return detail::attempt(consumer.let_go, bytes, patience); });
  }
  waiter.victims.push_back({consumer.name, outcome ? bytes : 0, 0, outcome ? "" : outcome.message()});
  waiter.free_before_last_victim = free_bytes;
  waiter.slow_victims.erase(consumer.name);
  if (outcome) {
    roster_.note_promise(consumer, bytes);
    loading_.erase(&consumer);
  } else if (outcome.code() == Code::timed_out) {
    waiter.slow_victims.insert(consumer.name);  // It may yet be at it.
  } else {
    return;
  }
  settling_ = {Clock::now() + settle_, sum({free_bytes, most_of(bytes)}), &consumer};
}

}  // namespace sluice::share

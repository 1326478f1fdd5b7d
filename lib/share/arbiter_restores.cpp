// The arbiter's own thread, which ends leases on time and restores the consumers that they displaced.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/saturating.hpp"

namespace sluice::share {

void Arbiter::State::keep_house() {
  constexpr int polls_between_tries = 5;
  Lock lock(mutex_);
  while (!closed_) {
    expire();
    bool any_due = false;
    for (const Records::Debt& debt : std::vector(book_.debts())) {
      if (!is_due(debt.consumer)) continue;
      any_due = true;
      if (Clock::now() >= setbacks_[debt.consumer].next_try) restore(lock, debt.consumer);
    }
    // The lock was dropped only if a debt was due, so a change that was missed then is seen at the next try.
    std::optional<Clock::time_point> wake_at = book_.next_expiry();
    if (any_due) {
      wake_at =
          std::min(wake_at.value_or(Clock::time_point::max()), Clock::now() + polls_between_tries * poll_);
    }
    if (closed_) return;
    if (wake_at) {
      changed_.wait_until(lock, *wake_at);
    } else {
      changed_.wait(lock);
    }
  }
}

// A request that waits has the first call on whatever is free.
bool Arbiter::State::is_due(const std::string& consumer) const {
  const Consumer* found = roster_.find(consumer);
  return found && found->restore && !closed_ && queue_.empty() && !book_.has_exclusive() &&
         !book_.is_displaced(consumer);
}

// A holder may free its memory some time after its release, so this waits for real room. A divisible consumer
// takes a part, or a stranger could keep it waiting for ever.
void Arbiter::State::restore(Lock& lock, const std::string& name) {
  constexpr std::size_t least_part = 4;
  constexpr int settles_to_load = 6;
  constexpr std::chrono::milliseconds patience = std::chrono::minutes(1);
  constexpr std::chrono::milliseconds longest_pause = std::chrono::minutes(5);
  probe(lock, probe_patience);
  const Result<Overview> now = look(lock);
  const Consumer& consumer = *roster_.find(name);
  const bool is_still_letting_go = settling_.victim == &consumer && Clock::now() < settling_.until;
  if (!now || !is_due(name) || is_still_letting_go) return;

  const std::vector<detail::Roster::Entry> entries = roster_.entries();
  const bool divisible =
      std::ranges::find(entries, &consumer, &detail::Roster::Entry::consumer)->holding.divisible;
  const std::size_t held_bytes = std::ranges::find(now->consumers, name, &Belief::name)->bytes;
  const std::size_t owed_bytes = std::ranges::find(book_.debts(), name, &Records::Debt::consumer)->bytes;
  if (!divisible &&
      held_bytes >= detail::most_of(owed_bytes)) {  // It never let go, or has loaded again by itself.
    setbacks_.erase(name);
    return book_.forgive(name);
  }
  const std::size_t kept_bytes = divisible ? held_bytes : 0;
  const std::size_t missing_bytes = detail::minus(owed_bytes, kept_bytes);
  const std::size_t room_bytes = detail::minus(now->free_bytes, now->set_aside_bytes);
  const bool in_full = room_bytes >= missing_bytes;
  if (!in_full && (!divisible || room_bytes <= missing_bytes / least_part)) return;

  const std::size_t new_bytes = kept_bytes + std::min(room_bytes, missing_bytes);
  const Status outcome = tell(lock, consumer, new_bytes, [&] {
    return detail::attempt(consumer.restore, in_full ? SIZE_MAX : new_bytes, patience);
  });
  if (!divisible && (outcome || outcome.code() == Code::timed_out)) {
    loading_[&consumer] = {Clock::now() + settles_to_load * settle_, new_bytes, now->free_bytes};
  }
  if (in_full && outcome) {
    setbacks_.erase(name);
    return book_.forgive(name);
  }
  Setback& setback = setbacks_[name];
  setback.failure = outcome ? "" : "it could not be restored: " + outcome.message();
  setback.pause = std::min(std::max(2 * setback.pause, settle_), longest_pause);
  setback.next_try = Clock::now() + setback.pause;
}

}  // namespace sluice::share

// The thread that restores the consumers that leases displaced.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/wording.hpp"

namespace sluice::share {

void Arbiter::State::run_restorer() {
  Lock lock(mutex_);
  while (!closed_) {
    bool any_due = false;
    for (const Records::Debt& debt : std::vector(book_.debts())) {
      if (!is_due(debt.consumer)) continue;
      any_due = true;
      if (Clock::now() >= setbacks_[debt.consumer].next_try) consider_restore(lock, debt.consumer);
    }
    rest(lock, std::nullopt, any_due);
  }
}

// A request that waits has the first call on whatever is free.
bool Arbiter::State::is_due(const std::string& name) const {
  const std::optional<detail::Roster::Entry> entry = roster_.find(name);
  return entry && entry->consumer->restore && !closed_ && queue_.empty() && !book_.has_exclusive() &&
         !book_.is_displaced(name);
}

// A holder may free its memory some time after its release, so this waits for real room. A divisible consumer
// takes a part, or a stranger could keep it waiting for ever.
void Arbiter::State::consider_restore(Lock& lock, const std::string& name) {
  constexpr std::size_t least_part = 4;
  probe(lock, probe_patience);
  const Result<Overview> now = look(lock);
  const auto debt = std::ranges::find(book_.debts(), name, &Records::Debt::consumer);
  if (!now || debt == book_.debts().end() || !is_due(name) || is_letting_go(name)) return;

  const detail::Roster::Entry entry = *roster_.find(name);
  const Belief& belief = *std::ranges::find(now->consumers, name, &Belief::name);
  const bool divisible = entry.holding.divisible;
  if (!divisible && belief.bytes >= detail::most_of(debt->bytes)) {
    // It never let go, or has loaded again by itself. If it is busy, it may yet let go when its work ends.
    if (entry.holding.busy) return;
    setbacks_.erase(name);
    return book_.forgive(name);
  }
  const std::size_t kept_bytes = divisible ? belief.bytes : 0;
  const std::size_t missing_bytes = detail::minus(debt->bytes, kept_bytes);
  const std::size_t room_bytes =
      detail::minus(now->free_bytes, detail::minus(now->set_aside_bytes, belief.loading_bytes));
  const bool in_full = room_bytes >= missing_bytes;
  if (!in_full && (!divisible || room_bytes <= missing_bytes / least_part)) return;
  restore(lock, entry, kept_bytes, std::min(room_bytes, missing_bytes), in_full, now->free_bytes);
}

void Arbiter::State::restore(Lock& lock, const detail::Roster::Entry& entry, std::size_t kept_bytes,
                             std::size_t added_bytes, bool in_full, std::size_t free_bytes) {
  constexpr std::chrono::milliseconds longest_pause = std::chrono::minutes(5);
  const Consumer& consumer = *entry.consumer;
  const std::string& name = consumer.name;
  const std::size_t new_bytes = kept_bytes + added_bytes;
  called_off_.erase(name);
  loads_.begin(name, kept_bytes, added_bytes, free_bytes);
  restoring_ = entry.consumer;
  const Status outcome = unlocked(lock, [&] {
    return detail::attempt(consumer.restore, in_full ? SIZE_MAX : new_bytes,
                           std::chrono::milliseconds(restore_patience));
  });
  restoring_ = nullptr;
  book_.note_allocation();
  changed_.notify_all();

  const bool was_interrupted = outcome.code() == Code::cancelled;
  const bool may_yet_load = outcome ? !entry.holding.divisible && !consumer.loads_before_answering
                                    : was_interrupted || outcome.code() == Code::timed_out;
  if (may_yet_load) {
    loads_.await(name, Clock::now() + settles_to_load * settle_);
  } else {
    loads_.forget(name);
  }
  report({outcome ? Event::Kind::restored : Event::Kind::not_restored, name,
          fmt::format("'{}' was told to load {} again, because there is room: {}", name,
                      detail::in_mebibytes(new_bytes), outcome ? "it agreed" : outcome.message())});
  if (in_full && outcome) {
    setbacks_.erase(name);
    return book_.forgive(name);
  }
  Setback& setback = setbacks_[name];
  setback.failure = outcome || was_interrupted ? "" : "it could not be restored: " + outcome.message();
  setback.pause = std::min(was_interrupted ? settle_ : std::max(2 * setback.pause, settle_), longest_pause);
  setback.next_try = Clock::now() + setback.pause;
}

}  // namespace sluice::share

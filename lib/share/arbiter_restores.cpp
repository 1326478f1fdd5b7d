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
  // If its memory comes back during the probe, its answer may be from before that.
  const bool was_letting_go = is_letting_go(name);
  const Result<Overview> now = probe_and_look(lock, probe_patience);
  const auto debt = std::ranges::find(book_.debts(), name, &Records::Debt::consumer);
  if (!now || debt == book_.debts().end() || !is_due(name) || was_letting_go || is_letting_go(name)) return;

  const detail::Roster::Entry entry = *roster_.find(name);
  const Belief& belief = *std::ranges::find(now->consumers, name, &Belief::name);
  const bool divisible = entry.holding.divisible;
  // One that loads piece by piece, and failed or was interrupted, has only the rest to load.
  const Setback& setback = setbacks_[name];
  const bool resumes =
      entry.consumer->loads_before_answering && setback.held_at_first_try && setback.pause < longest_pause;
  if (!divisible && !resumes && belief.bytes >= detail::most_of(debt->bytes)) {
    // It never let go, or has loaded again by itself. If it is busy or silent, it may yet let go.
    if (!entry.holding.busy && entry.probe_failure.empty()) forgive(name);
    return;
  }
  const std::size_t loaded_bytes = resumes ? detail::minus(belief.bytes, *setback.held_at_first_try) : 0;
  const std::size_t missing_bytes = detail::minus(debt->bytes, divisible ? belief.bytes : loaded_bytes);
  const std::size_t room_bytes =
      detail::minus(now->free_bytes, detail::minus(now->set_aside_bytes, belief.loading_bytes));
  const bool in_full = room_bytes >= missing_bytes;
  if (!in_full && (!divisible || room_bytes <= missing_bytes / least_part)) return;
  restore(lock, entry.consumer, {belief.bytes, std::min(room_bytes, missing_bytes), divisible}, in_full,
          now->free_bytes);
}

void Arbiter::State::restore(Lock& lock, const std::shared_ptr<const Consumer>& consumer,
                             const detail::Growth& growth, bool in_full, std::size_t free_bytes) {
  const std::string& name = consumer->name;
  called_off_.erase(name);
  loads_.begin(name, growth, free_bytes);
  restoring_ = consumer;
  const Status outcome = unlocked(lock, [&] {
    return detail::attempt(consumer->restore, in_full ? SIZE_MAX : growth.new_bytes(),
                           std::chrono::milliseconds(restore_patience));
  });
  restoring_ = nullptr;
  book_.note_allocation();
  changed_.notify_all();

  const bool was_interrupted = outcome.code() == Code::cancelled;
  const bool may_yet_load = outcome ? !growth.resizes && !consumer->loads_before_answering
                                    : was_interrupted || outcome.code() == Code::timed_out;
  if (may_yet_load) {
    loads_.await(name, Clock::now() + settles_to_load * settle_);
  } else {
    loads_.forget(name);
  }
  report({outcome ? Event::Kind::restored : Event::Kind::not_restored, name,
          fmt::format("'{}' was told to load {} again, because there is room: {}", name,
                      detail::in_mebibytes(growth.added_bytes), outcome ? "it agreed" : outcome.message())});
  if (in_full && outcome) return forgive(name);
  Setback& setback = setbacks_[name];
  setback.failure = outcome || was_interrupted ? "" : "it could not be restored: " + outcome.message();
  setback.pause = std::min(was_interrupted ? settle_ : std::max(2 * setback.pause, settle_), longest_pause);
  setback.next_try = Clock::now() + setback.pause;
  setback.held_at_first_try = std::min(setback.held_at_first_try.value_or(SIZE_MAX), growth.held_bytes);
}

void Arbiter::State::forgive(const std::string& name) {
  setbacks_.erase(name);
  book_.forgive(name);
  changed_.notify_all();  // If that could not be saved, the warden must try again.
}

}  // namespace sluice::share

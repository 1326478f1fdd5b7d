// The thread that ends leases on time, keeps consumers out of their room, and keeps the records up to date.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/wording.hpp"

namespace sluice::share {

void Arbiter::State::run_warden() {
  Lock lock(mutex_);
  for (Clock::time_point next_chores; !closed_;) {
    const auto has_room_to_guard = [&] { return book_.has_exclusive() || !called_off_.empty(); };
    if (Clock::now() >= next_chores) {
      if (!book_.saved()) book_.save_as_is();
      if (has_room_to_guard()) keep_clear(lock);
      next_chores = Clock::now() + polls_between_chores * poll_;
    }
    expire();
    std::erase_if(called_off_, [](const auto& each) { return Clock::now() >= each.second.until; });
    std::erase_if(spared_until_, [](const auto& each) { return Clock::now() >= each.second; });
    std::optional<Clock::time_point> wake_at = forget_the_absent();
    if (const auto expiry = book_.next_expiry()) wake_at = std::min(wake_at.value_or(*expiry), *expiry);
    rest(lock, wake_at, has_room_to_guard() || !book_.saved());
  }
  if (!book_.saved()) book_.save_as_is();
}

// Consumers come and go, each with a name of its own, and their debts must not pile up. Returns when to look
// again.
std::optional<detail::Clock::time_point> Arbiter::State::forget_the_absent() {
  constexpr int settles_to_return = 120;
  const auto grace = settles_to_return * std::min<std::chrono::milliseconds>(settle_, std::chrono::hours(1));
  std::map<std::string, Clock::time_point> absent;
  std::optional<Clock::time_point> next;
  for (const Records::Debt& debt : std::vector(book_.debts())) {
    if (roster_.find(debt.consumer)) continue;
    const Clock::time_point since = absent_since_.try_emplace(debt.consumer, Clock::now()).first->second;
    if (Clock::now() >= since + grace) {
      book_.forgive(debt.consumer);
    } else {
      absent[debt.consumer] = since;
      next = std::min(next.value_or(since + grace), since + grace);
    }
  }
  absent_since_ = std::move(absent);
  return next;
}

// The most that `lease` lets a consumer hold, if it sets a limit.
std::optional<std::size_t> Arbiter::State::allowance(const Lease& lease, const Belief& consumer) const {
  if (detail::protection(consumer, {.holder = lease.holder, .priority = lease.priority})) return std::nullopt;
  if (lease.exclusive) return 0;
  const auto called_off = called_off_.find(consumer.name);
  if (called_off == called_off_.end() || std::ranges::count(lease.displaced, consumer.name) == 0) {
    return std::nullopt;
  }
  return called_off->second.allowed_bytes;
}

// Asks one consumer at most, as a request does. One that does not obey is spared for a while, so that the
// others get their turn.
void Arbiter::State::keep_clear(Lock& lock) {
  const Result<Overview> now = probe_and_look(lock, probe_patience);
  if (!now || closed_) return;
  for (const Belief& belief : now->consumers) {
    if (is_in_call(belief.name) || is_letting_go(belief.name) || spared_until_.contains(belief.name)) {
      continue;
    }
    for (const Lease& lease : now->leases) {
      const std::size_t excess_bytes =
          detail::minus(belief.bytes, allowance(lease, belief).value_or(SIZE_MAX));
      if (excess_bytes == 0) continue;
      const std::string why = fmt::format("it has loaded into the room of {} at priority {}",
                                          detail::describe_holder(lease.holder), lease.priority);
      const detail::Candidate victim{*roster_.find(belief.name), belief.bytes, belief.loading_bytes};
      static_cast<void>(take_back(lock, victim, excess_bytes, now->free_bytes, settle_, why));
      spared_until_[belief.name] = Clock::now() + settle_;
      return;
    }
  }
}

}  // namespace sluice::share

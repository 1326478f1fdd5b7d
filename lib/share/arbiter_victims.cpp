// Taking memory back from consumers.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace {

using detail::in_mebibytes;
using detail::minus;
using detail::most_of;
using detail::sum;

// One that kept its word may be asked again, if it has reloaded or has more to give.
bool has_let_down(const std::vector<Victim>& victims, const std::string& name) {
  return std::ranges::any_of(victims, [&](const Victim& victim) {
    return victim.name == name &&
           (!victim.failure.empty() || victim.seen_bytes < most_of(victim.promised_bytes));
  });
}

}  // namespace

// A victim that is slow to answer an earlier request holds a more urgent one up for one settling time at
// most.
bool Arbiter::State::may_reclaim(const Waiter& waiter) const {
  const auto is_overdue = [&](const auto& each) { return Clock::now() >= each.second.since + settle_; };
  return ahead_of(waiter).empty() && std::ranges::all_of(asking_, is_overdue) &&
         Clock::now() >= std::max(settling_.until, waiter.patient_until) && !book_.has_exclusive();
}

bool Arbiter::State::is_in_call(const std::string& name) const {
  return asking_.contains(name) || (restoring_ && restoring_->name == name);
}

bool Arbiter::State::is_letting_go(const std::string& name) const {
  const auto timed_out = timed_out_at_.find(name);
  if (timed_out != timed_out_at_.end() && Clock::now() < timed_out->second + settle_) return true;
  return asking_.contains(name) || (settling_.victim == name && Clock::now() < settling_.until);
}

// Returns whether it asked anybody.
bool Arbiter::State::make_room(Lock& lock, Waiter& waiter, const Overview& now) {
  if (waiter.request.exclusive && !now.leases.empty()) return false;
  return !interrupt_restore(lock, waiter.request, now) &&
         (reclaim(lock, waiter, now, false) || reclaim(lock, waiter, now, true));
}

// Returns whether it did. Once the call has returned, the consumer is a victim like any other.
bool Arbiter::State::interrupt_restore(Lock& lock, const LeaseRequest& request, const Overview& now) {
  const std::shared_ptr<const Consumer> consumer = restoring_;
  if (!consumer || !consumer->interrupt) return false;
  const auto belief = std::ranges::find(now.consumers, consumer->name, &Belief::name);
  if (belief != now.consumers.end() && detail::protection(*belief, request)) return false;
  // What it has loaded so far may show only as untracked.
  const std::size_t loading_bytes = loads_.room_bytes(consumer->name);
  std::size_t most_bytes = sum({now.free_bytes, std::min(now.untracked_bytes, loading_bytes)});
  if (belief == now.consumers.end()) most_bytes = sum({most_bytes, loading_bytes});
  for (const Belief& each : now.consumers) {
    if (!detail::protection(each, request)) most_bytes = sum({most_bytes, each.bytes, each.loading_bytes});
  }
  if (most_bytes < sum({now.set_aside_bytes, needed_bytes(request, now)})) return false;
  unlocked(lock, [&] { detail::interrupt(*consumer); });
  return true;
}

// One that has run out of time, for any request, is only asked if nobody else will do.
bool Arbiter::State::reclaim(Lock& lock, Waiter& waiter, const Overview& now, bool retries_the_slow) {
  const LeaseRequest& request = waiter.request;
  std::erase_if(timed_out_at_, [](const auto& each) { return Clock::now() >= each.second + longest_pause; });
  std::vector<detail::Candidate> candidates;
  std::size_t offered_bytes = 0;
  for (const Belief& belief : now.consumers) {
    const bool is_worth_asking =
        timed_out_at_.contains(belief.name) ? retries_the_slow : !has_let_down(waiter.victims, belief.name);
    if (!detail::protection(belief, request) && !is_in_call(belief.name) && is_worth_asking) {
      const detail::Roster::Entry entry = *roster_.find(belief.name);
      // One that is between two pools may still claim the old one.
      const std::size_t held_bytes =
          entry.holding.divisible ? loads_.real_bytes(belief.name, belief.bytes) : belief.bytes;
      candidates.push_back({entry, held_bytes, belief.loading_bytes, candidates.size()});
      offered_bytes = sum({offered_bytes, candidates.back().bytes()});
    } else if (detail::is_in_the_way(belief, request)) {
      return false;
    }
  }
  const std::size_t wanted_bytes = sum({now.set_aside_bytes, needed_bytes(request, now)});
  const std::size_t short_bytes =
      std::max(minus(wanted_bytes, now.free_bytes), request.exclusive ? offered_bytes : 0);
  const detail::Tally tally = detail::tally_of(waiter.victims);
  const detail::Candidate* victim =
      first_victim(candidates, short_bytes, minus(tally.promised_bytes, tally.seen_bytes));
  if (!victim || short_bytes == 0) return false;
  ask(lock, waiter, *victim, short_bytes, now.free_bytes);
  return true;
}

void Arbiter::State::ask(Lock& lock, Waiter& waiter, const detail::Candidate& victim, std::size_t short_bytes,
                         std::size_t free_bytes) {
  const LeaseRequest& request = waiter.request;
  const std::string& name = victim.entry.consumer->name;
  const auto time_left =
      std::max(std::chrono::ceil<std::chrono::milliseconds>(waiter.deadline - Clock::now()),
               std::chrono::milliseconds(1));
  // One that shrinks does so between its tasks, however long they are.
  const auto patience = victim.entry.holding.divisible ? time_left : std::min(settle_, time_left);
  const std::string why = fmt::format(
      "{} at priority {} {}", detail::describe_holder(request.holder), request.priority,
      request.exclusive ? "wants the card to itself" : "is short of " + in_mebibytes(short_bytes));
  const Result<std::size_t> promised = take_back(lock, victim, short_bytes, free_bytes, patience, why);
  waiter.victims.push_back(
      {name, promised ? promised.value() : 0, 0, promised ? "" : promised.status().message()});
  waiter.free_before_last_victim = free_bytes;
  if (promised.status().code() == Code::timed_out) waiter.patient_until = Clock::now() + settle_;
}

// Returns how far the card's free figure should rise. Room that was only kept for a load adds nothing to
// that.
Result<std::size_t> Arbiter::State::take_back(Lock& lock, const detail::Candidate& victim,
                                              std::size_t wanted_bytes, std::size_t free_bytes,
                                              std::chrono::milliseconds patience, const std::string& why) {
  const Consumer& consumer = *victim.entry.consumer;
  const bool divisible = victim.entry.holding.divisible;
  const std::size_t bytes =
      divisible ? std::min(victim.bytes(), wanted_bytes) : std::max(victim.held_bytes, victim.loading_bytes);
  const std::size_t kept_bytes = divisible ? victim.bytes() - bytes : 0;
  const std::size_t promised_bytes = minus(loads_.real_bytes(consumer.name, victim.held_bytes), kept_bytes);

  Status outcome = consumer.restore ? book_.owe(consumer.name, std::max(victim.held_bytes, bytes)) : Status();
  if (outcome) {
    asking_[consumer.name] = {Clock::now(), kept_bytes};
    outcome = unlocked(lock, [&] { return detail::attempt(consumer.let_go, bytes, patience); });
    asking_.erase(consumer.name);
    book_.note_allocation();
    changed_.notify_all();
  }
  report(
      {outcome ? Event::Kind::yielded : Event::Kind::not_yielded, consumer.name,
       fmt::format("'{}', which is idle at priority {}, was asked for {}, because {}: {}", consumer.name,
                   consumer.priority, in_mebibytes(bytes), why, outcome ? "it agreed" : outcome.message())});
  timed_out_at_.erase(consumer.name);
  if (outcome.code() == Code::timed_out) timed_out_at_[consumer.name] = Clock::now();
  const bool has_died = outcome.code() == Code::unavailable && !victim.entry.probe_failure.empty();
  if (victim.loading_bytes > 0 && (outcome || has_died)) {
    loads_.forget(consumer.name);
    called_off_[consumer.name] = {Clock::now() + restore_patience, kept_bytes};
  }
  if (!outcome) return outcome;
  settling_ = {Clock::now() + settle_, sum({free_bytes, most_of(promised_bytes)}), consumer.name};
  roster_.note_promise(consumer.name, bytes);
  return promised_bytes;
}

}  // namespace sluice::share

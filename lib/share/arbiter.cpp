// An arbiter's life, its view of the card, and the calls on a live lease.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/saturating.hpp"

namespace sluice::share {
namespace {

using std::chrono::milliseconds;

// Far enough, and still safe to add to a clock.
constexpr milliseconds longest = std::chrono::days(3650);

Status check_term(milliseconds term) {
  if (term.count() > 0 && term <= longest) return {};
  return Error(Code::invalid_argument, "a lease's term must be above 0, and at most ten years");
}

Status check_request(const LeaseRequest& request) {
  if (request.bytes == 0 && !request.exclusive) {
    return Error(Code::invalid_argument, "a lease needs some bytes, or to be exclusive");
  }
  if (request.counts_held && request.holder.empty()) {
    return Error(Code::invalid_argument, "counts_held needs a holder, whose memory it counts");
  }
  return check_term(request.term);
}

milliseconds checked_interval(milliseconds interval) {
  if (interval.count() <= 0) throw Error(Code::invalid_argument, "settle and poll must be above 0");
  return std::min(interval, longest);
}

}  // namespace

Arbiter::State::State(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
                      ArbiterOptions options)
    : read_card_(std::move(read_card)),
      on_event_(std::move(options.on_event)),
      poll_(checked_interval(options.poll)),
      most_waiting_(options.most_waiting),
      settle_(checked_interval(options.settle)),
      book_(std::move(options.records), std::move(options.save),
            [this](const Event& event) { report(event); }) {
  if (!read_card_) throw Error(Code::invalid_argument, "an arbiter needs a way to read its card");
  roster_.replace(std::move(consumers));
  roster_.probe(probe_patience);
  try {
    restorer_ = std::jthread([this] { run_restorer(); });
    warden_ = std::jthread([this] { run_warden(); });
  } catch (...) {
    close();  // Or the one that did start could not be joined.
    throw;
  }
}

// An interruption that comes just before the restore begins is lost, so it is repeated.
Arbiter::State::~State() {
  close();
  for (Lock lock(mutex_); restoring_ && restoring_->interrupt;) {
    unlocked(lock, [consumer = restoring_] { detail::interrupt(*consumer); });
    changed_.wait_for(lock, poll_, [&] { return !restoring_; });
  }
}

void Arbiter::State::close() {
  const Lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void Arbiter::State::report(const Event& event) const {
  if (on_event_) on_event_(event);
}

// A thread that has chores has dropped the lock for them, and may have missed a change. So it looks again
// soon.
void Arbiter::State::rest(Lock& lock, std::optional<Clock::time_point> until, bool has_chores) {
  if (closed_) return;
  if (has_chores) {
    until = std::min(until.value_or(Clock::time_point::max()), Clock::now() + polls_between_chores * poll_);
  }
  if (until) {
    changed_.wait_until(lock, *until);
  } else {
    changed_.wait(lock);
  }
}

void Arbiter::State::expire() {
  for (const Lease& ended : book_.expire()) {
    roster_.note_use(ended.holder);
    changed_.notify_all();
  }
}

bool Arbiter::State::counts_any_held() const {
  return std::ranges::any_of(book_.leases(), &Lease::counts_held) ||
         std::ranges::any_of(queue_, [](const Waiter* each) { return each->request.counts_held; });
}

// Memory that a consumer frees just after it has answered would count both as held and as free.
Result<Overview> Arbiter::State::probe_and_look(Lock& lock, milliseconds patience) {
  const Result<Overview> before = look(lock);
  unlocked(lock, [&] { roster_.probe(patience); });
  Result<Overview> now = look(lock);
  if (before && now && counts_any_held()) now->free_bytes = std::min(now->free_bytes, before->free_bytes);
  return now;
}

// A reading during which a holder may have allocated is taken again.
Result<Overview> Arbiter::State::look(Lock& lock) {
  expire();
  Result<Card> card = Card{};
  for (std::optional<std::uint64_t> edition; edition != book_.edition();) {
    edition = book_.edition();
    card = unlocked(lock, [&] { return detail::attempt(read_card_); });
    if (!card) return Error(Code::device_lost, "the card cannot be read: " + card.status().message());
    if (card->source == Source::none) return Error(Code::device_lost, "the card's memory cannot be read");
  }
  if (card->free_bytes >= settling_.awaited_free_bytes) settling_ = {};
  loads_.catch_up(card->free_bytes, roster_);

  Overview now{.total_bytes = card->total_bytes,
               .free_bytes = card->free_bytes,
               .untracked_bytes = detail::minus(card->total_bytes, card->free_bytes),
               .leases = book_.leases(),
               .waiting = static_cast<std::size_t>(std::ranges::count_if(queue_, &Waiter::still_wants))};
  for (const Lease& lease : now.leases) {
    if (!roster_.find(lease.holder)) {
      now.untracked_bytes = detail::minus(now.untracked_bytes, lease.used_bytes);
    }
  }
  add_beliefs(now);
  now.set_aside_bytes = set_aside_bytes(now);
  return now;
}

// One that does not answer is believed to hold what it last did, unless the card shows that it cannot: then
// it has died.
void Arbiter::State::add_beliefs(Overview& now) {
  const std::vector<detail::Roster::Entry> entries = roster_.entries();
  for (const detail::Roster::Entry& entry : entries) {
    if (entry.probe_failure.empty()) {
      now.untracked_bytes = detail::minus(now.untracked_bytes, entry.holding.bytes);
    }
  }
  for (const detail::Roster::Entry& entry : entries) {
    const Consumer& consumer = *entry.consumer;
    Belief& belief =
        now.consumers.emplace_back(Belief{.name = consumer.name,
                                          .priority = consumer.priority,
                                          .exempt = consumer.exempt,
                                          .bytes = entry.holding.bytes,
                                          .busy = entry.holding.busy || book_.is_holder(consumer.name),
                                          .failure = entry.probe_failure,
                                          .loading_bytes = loads_.room_bytes(consumer.name)});
    if (!entry.probe_failure.empty()) {
      if (now.untracked_bytes < belief.bytes / 2) belief.bytes = 0;
      now.untracked_bytes = detail::minus(now.untracked_bytes, belief.bytes);
    } else if (const auto setback = setbacks_.find(consumer.name); setback != setbacks_.end()) {
      belief.failure = setback->second.failure;
    }
  }
}

std::size_t Arbiter::State::set_aside_bytes(const Overview& now) const {
  std::size_t bytes = detail::sum({book_.unfilled_bytes(), loads_.all_room_bytes()});
  for (const auto& [name, asking] : asking_) bytes = detail::sum({bytes, asking.kept_bytes});
  // What a lease counted as held is still its own if the holder frees it, as when a model is unloaded for a
  // time.
  for (const auto& [holder, counted_bytes] : book_.counted_bytes()) {
    const auto belief = std::ranges::find(now.consumers, holder, &Belief::name);
    bytes =
        detail::sum({bytes, detail::minus(counted_bytes, belief == now.consumers.end() ? 0 : belief->bytes)});
  }
  return bytes;
}

Result<Overview> Arbiter::State::overview() {
  Lock lock(mutex_);
  return probe_and_look(lock, probe_patience);
}

Decision Arbiter::State::lease(const LeaseRequest& request) {
  if (Status valid = check_request(request); !valid) return {valid};
  Waiter waiter{request, Clock::now() + std::clamp(request.wait, {}, longest)};
  const std::stop_callback wake(request.withdrawal, [this] {
    const Lock lock(mutex_);
    changed_.notify_all();
  });
  Lock lock(mutex_);
  queue_.insert(std::ranges::find_if(
                    queue_, [&](const Waiter* other) { return other->request.priority < request.priority; }),
                &waiter);
  const auto leave = [this](Waiter* served) {
    queue_.remove(served);
    changed_.notify_all();
  };
  const std::unique_ptr<Waiter, decltype(leave)> place(&waiter, leave);
  return serve(lock, waiter);
}

Result<Lease> Arbiter::State::renew(const std::string& id, std::optional<milliseconds> term,
                                    std::optional<std::size_t> used_bytes) {
  if (Status valid = term ? check_term(*term) : Status(); !valid) return valid;
  const Lock lock(mutex_);
  expire();
  changed_.notify_all();
  return book_.renew(id, term, used_bytes);
}

Status Arbiter::State::release(const std::string& id) {
  const Lock lock(mutex_);
  expire();
  const Result<Lease> ended = book_.end(id);
  if (ended) roster_.note_use(ended->holder);
  changed_.notify_all();
  return ended.status();
}

Status Arbiter::State::saved() {
  const Lock lock(mutex_);
  return book_.saved();
}

void Arbiter::State::set_consumers(std::vector<Consumer> consumers) {
  const std::vector<detail::Roster::Entry> earlier = roster_.entries();  // Destroyed with no lock held.
  const Lock lock(mutex_);
  roster_.replace(std::move(consumers));
  const auto has_gone = [&](const auto& each) { return !roster_.find(each.first); };
  std::erase_if(setbacks_, has_gone);
  std::erase_if(timed_out_at_, has_gone);
  changed_.notify_all();
}

void Arbiter::State::set_settle(milliseconds settle) {
  const Lock lock(mutex_);
  settle_ = checked_interval(settle);
  changed_.notify_all();
}

Arbiter::Arbiter(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
                 ArbiterOptions options)
    : state_(std::make_unique<State>(std::move(read_card), std::move(consumers), std::move(options))) {}

Arbiter::~Arbiter() = default;

Decision Arbiter::lease(const LeaseRequest& request) { return state_->lease(request); }
Result<Lease> Arbiter::renew(const std::string& id, std::optional<milliseconds> term,
                             std::optional<std::size_t> used_bytes) {
  return state_->renew(id, term, used_bytes);
}
Status Arbiter::release(const std::string& id) { return state_->release(id); }
Status Arbiter::saved() { return state_->saved(); }
Result<Overview> Arbiter::overview() { return state_->overview(); }
void Arbiter::set_consumers(std::vector<Consumer> consumers) { state_->set_consumers(std::move(consumers)); }
void Arbiter::set_settle(milliseconds settle) { state_->set_settle(settle); }
void Arbiter::close() { state_->close(); }

}  // namespace sluice::share

// An arbiter's life, its view of the card, and the calls on a live lease.
#include <algorithm>

#include "share/arbiter_state.hpp"
#include "share/saturating.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace {

using std::chrono::milliseconds;

// Far enough, and still safe to add to a clock.
constexpr milliseconds longest = std::chrono::days(3650);

Status check_term(milliseconds term) {
  if (term.count() > 0 && term <= longest) return {};
  return Error(Code::invalid_argument, "a lease's term must be above 0, and at most ten years");
}

}  // namespace

Arbiter::State::State(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
                      ArbiterOptions options)
    : read_card_(std::move(read_card)),
      settle_(std::min(options.settle, longest)),
      poll_(std::min(options.poll, longest)),
      roster_(std::move(consumers)),
      book_(options.records, std::move(options.save)) {
  if (!read_card_) throw Error(Code::invalid_argument, "an arbiter needs a way to read its card");
  if (settle_.count() <= 0 || poll_.count() <= 0) {
    throw Error(Code::invalid_argument, "settle and poll must be above 0");
  }
  roster_.probe(probe_patience);
  housekeeper_ = std::thread([this] { keep_house(); });
}

Arbiter::State::~State() {
  close();
  housekeeper_.join();
}

void Arbiter::State::close() {
  const Lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void Arbiter::State::expire() {
  for (const Lease& ended : book_.expire()) {
    roster_.note_use(ended.holder);
    changed_.notify_all();
  }
}

void Arbiter::State::probe(Lock& lock, milliseconds patience) {
  unlocked(lock, [&] { roster_.probe(patience); });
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

  Overview now{
      .total_bytes = card->total_bytes,
      .free_bytes = card->free_bytes,
      .set_aside_bytes = detail::sum({book_.unfilled_bytes(), moving_bytes_, catch_up(card->free_bytes)}),
      .untracked_bytes = detail::minus(card->total_bytes, card->free_bytes),
      .leases = book_.leases(),
      .waiting = queue_.size()};
  for (const Lease& lease : now.leases) {
    if (!roster_.find(lease.holder)) {
      now.untracked_bytes = detail::minus(now.untracked_bytes, lease.used_bytes);
    }
  }
  add_beliefs(now);
  return now;
}

// Forgets the memory that has come or gone as expected, and returns what loading consumers have yet to take.
std::size_t Arbiter::State::catch_up(std::size_t free_bytes) {
  if (free_bytes >= settling_.awaited_free_bytes) settling_ = {};
  const auto taken_bytes = [&](const Loading& load) { return detail::minus(load.free_before, free_bytes); };
  std::erase_if(loading_, [&](const auto& each) {
    return taken_bytes(each.second) >= detail::most_of(each.second.bytes) ||
           Clock::now() >= each.second.until;
  });
  std::size_t bytes = 0;
  for (const auto& [consumer, load] : loading_) bytes = detail::sum({bytes, load.bytes - taken_bytes(load)});
  return bytes;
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
    Belief& belief = now.consumers.emplace_back(
        Belief{consumer.name, consumer.priority, consumer.exempt, entry.holding.bytes,
               entry.holding.busy || book_.is_holder(consumer.name), entry.probe_failure});
    if (!entry.probe_failure.empty()) {
      if (now.untracked_bytes < belief.bytes / 2) belief.bytes = 0;
      now.untracked_bytes = detail::minus(now.untracked_bytes, belief.bytes);
    } else if (const auto setback = setbacks_.find(consumer.name); setback != setbacks_.end()) {
      belief.failure = setback->second.failure;
    }
  }
}

// A consumer that resizes may free all that it has before it allocates again, so its whole new size is set
// aside.
Status Arbiter::State::tell(Lock& lock, const Consumer& consumer, std::size_t moving_bytes,
                            Callback<Status()> call) {
  asked_ = &consumer;
  moving_bytes_ = moving_bytes;
  Status outcome = unlocked(lock, std::move(call));
  asked_ = nullptr;
  moving_bytes_ = 0;
  book_.note_allocation();
  changed_.notify_all();
  return outcome;
}

Result<Overview> Arbiter::State::overview() {
  Lock lock(mutex_);
  probe(lock, probe_patience);
  return look(lock);
}

Decision Arbiter::State::lease(const LeaseRequest& request) {
  if (Status valid = check_term(request.term); !valid) return {valid};
  if (request.bytes == 0 && !request.exclusive) {
    return {Error(Code::invalid_argument, "a lease needs some bytes, or to be exclusive")};
  }
  Waiter waiter{request, Clock::now() + std::clamp(request.wait, {}, longest)};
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

Result<Lease> Arbiter::State::renew(const std::string& id, milliseconds term,
                                    std::optional<std::size_t> used_bytes) {
  if (Status valid = check_term(term); !valid) return valid;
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

Arbiter::Arbiter(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
                 ArbiterOptions options)
    : state_(std::make_unique<State>(std::move(read_card), std::move(consumers), std::move(options))) {}

Arbiter::~Arbiter() = default;

Decision Arbiter::lease(const LeaseRequest& request) { return state_->lease(request); }
Result<Lease> Arbiter::renew(const std::string& id, milliseconds term,
                             std::optional<std::size_t> used_bytes) {
  return state_->renew(id, term, used_bytes);
}
Status Arbiter::release(const std::string& id) { return state_->release(id); }
Result<Overview> Arbiter::overview() { return state_->overview(); }
void Arbiter::close() { state_->close(); }

}  // namespace sluice::share

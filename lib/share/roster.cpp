#include "share/roster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "share/saturating.hpp"

namespace sluice::share::detail {

void check_consumer(const Consumer& consumer, bool is_name_taken) {
  const auto require = [&](bool holds, const char* problem) {
    if (!holds) throw Error(Code::invalid_argument, fmt::format("consumer '{}' {}", consumer.name, problem));
  };
  require(!consumer.name.empty() && !is_name_taken, "needs a name of its own");
  require(static_cast<bool>(consumer.probe), "has no probe");
  require(consumer.exempt || consumer.let_go, "has no way to let go, and is not exempt");
}

void Roster::replace(std::vector<Consumer> consumers) {
  std::set<std::string> names;
  for (const Consumer& consumer : consumers) check_consumer(consumer, !names.insert(consumer.name).second);
  std::vector<Entry> next;
  const std::lock_guard lock(mutex_);
  for (Consumer& consumer : consumers) {
    const Entry* known = entry_of(consumer.name);
    next.emplace_back(known ? *known : Entry{}).consumer = std::make_shared<Consumer>(std::move(consumer));
  }
  entries_.swap(next);
}

void Roster::probe(milliseconds patience) {
  std::vector<std::future<void>> probes;  // Each waits for its thread when it is destroyed.
  for (const Entry& entry : entries()) {
    probes.push_back(std::async(
        std::launch::async, [this, consumer = entry.consumer, patience] { probe_one(*consumer, patience); }));
  }
}

void Roster::probe_one(const Consumer& consumer, milliseconds patience) {
  constexpr milliseconds longest_idle = std::chrono::days(3650);
  const Clock::time_point asked = Clock::now();
  const Result<Holding> answer = attempt(consumer.probe, patience);
  const std::lock_guard lock(mutex_);
  Entry* entry = entry_of(consumer.name);
  if (!entry || asked < entry->as_of) return;  // It has gone, or something newer is known.
  entry->probe_failure = answer ? "" : answer.status().message();
  if (!answer) return;
  if (answer->idle_for) {
    entry->last_used = asked - std::clamp(*answer->idle_for, {}, longest_idle);
  } else if (answer->busy || answer->bytes > entry->holding.bytes) {
    entry->last_used = asked;
  }
  entry->holding = answer.value();
  entry->as_of = asked;
}

std::vector<Roster::Entry> Roster::entries() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

std::optional<Roster::Entry> Roster::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? std::nullopt : std::optional(*found);
}

void Roster::note_promise(const std::string& name, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  Entry* entry = entry_of(name);
  if (!entry) return;
  entry->holding.bytes = minus(entry->holding.bytes, bytes);
  entry->as_of = Clock::now();
}

void Roster::note_use(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (Entry* entry = entry_of(name)) entry->last_used = Clock::now();
}

Roster::Entry* Roster::entry_of(const std::string& name) noexcept {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

}  // namespace sluice::share::detail

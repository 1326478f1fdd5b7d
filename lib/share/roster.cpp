#include "share/roster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "share/saturating.hpp"

namespace sluice::share::detail {

Roster::Roster(std::vector<Consumer> consumers) : consumers_(std::move(consumers)) {
  for (const Consumer& consumer : consumers_) {
    const auto require = [&](bool holds, const char* problem) {
      if (!holds) {
        throw Error(Code::invalid_argument, fmt::format("consumer '{}' {}", consumer.name, problem));
      }
    };
    require(!consumer.name.empty() && find(consumer.name) == &consumer, "needs a name of its own");
    require(static_cast<bool>(consumer.probe), "has no probe");
    require(consumer.exempt || consumer.let_go, "has no way to let go, and is not exempt");
    entries_.push_back({&consumer});
  }
}

void Roster::probe(milliseconds patience) {
  std::vector<std::future<void>> probes;  // Each waits for its thread when it is destroyed.
  for (Entry& entry : entries_) {
    probes.push_back(
        std::async(std::launch::async, [this, &entry, patience] { probe_one(entry, patience); }));
  }
}

void Roster::probe_one(Entry& entry, milliseconds patience) {
  constexpr milliseconds longest_idle = std::chrono::days(3650);
  const Clock::time_point asked = Clock::now();
  const Result<Holding> answer = attempt(entry.consumer->probe, patience);
  const std::lock_guard lock(mutex_);
  if (asked < entry.as_of) return;  // Something newer is known.
  entry.probe_failure = answer ? "" : answer.status().message();
  if (!answer) return;
  if (answer->idle_for) {
    entry.last_used = asked - std::clamp(*answer->idle_for, {}, longest_idle);
  } else if (answer->busy || answer->bytes > entry.holding.bytes) {
    entry.last_used = asked;
  }
  entry.holding = answer.value();
  entry.as_of = asked;
}

std::vector<Roster::Entry> Roster::entries() {
  const std::lock_guard lock(mutex_);
  return entries_;
}

const Consumer* Roster::find(const std::string& name) const noexcept {
  const auto found = std::ranges::find(consumers_, name, &Consumer::name);
  return found == consumers_.end() ? nullptr : &*found;
}

void Roster::note_promise(const Consumer& consumer, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  Entry& entry = *std::ranges::find(entries_, &consumer, &Entry::consumer);
  entry.holding.bytes = minus(entry.holding.bytes, bytes);
  entry.as_of = Clock::now();
}

void Roster::note_use(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, find(name), &Entry::consumer);
  if (entry != entries_.end()) entry->last_used = Clock::now();
}

}  // namespace sluice::share::detail

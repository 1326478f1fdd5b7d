#include "request/turnstile.hpp"

#include <functional>
#include <utility>

#include "request/venue.hpp"

namespace sluice::detail {
namespace {

constexpr std::uint8_t moves_before_insisting = 8;
constexpr std::size_t waiters_to_choose_from = 16;
constexpr std::uint8_t most_times_passed = 16;

std::size_t bytes_to_fetch(const Request& request) noexcept {
  std::size_t bytes = 0;
  for (const FlowState& flow : request.flows) {
    if (reads(flow.mode) && !flow.datum->is_current_at(request.venue.id())) {
      bytes += flow.datum->shape().size_bytes();
    }
  }
  return bytes;
}

}  // namespace

bool Turnstile::ByUrgency::operator()(const Request& a, const Request& b) const noexcept {
  return std::pair(b.priority, a.turn.arrival) < std::pair(a.priority, b.turn.arrival);
}

// A task with a position keeps its place, since next uses count on that order.
Request& Turnstile::Line::pop_best() noexcept {
  Request& first = *waiters.begin();
  const std::size_t choices =
      first.turn.overtaken < most_times_passed && !first.position ? waiters_to_choose_from : 1;
  Request* best = &first;
  std::size_t least_bytes = SIZE_MAX;
  std::size_t seen = 0;
  for (Request& waiter : waiters) {
    if (seen++ == choices || least_bytes == 0 || waiter.priority != first.priority) break;
    const std::size_t bytes = bytes_to_fetch(waiter);
    if (bytes >= least_bytes) continue;
    least_bytes = bytes;
    best = &waiter;
  }
  if (best != &first) ++first.turn.overtaken;
  waiters.erase(waiters.iterator_to(*best));
  best->turn.line = nullptr;
  return *best;
}

SLUICE_RARE Datum* Turnstile::enter(Request& request, bool may_wait) {
  const std::lock_guard lock(mutex_);
  request.turn.arrival = ++arrivals_;
  Datum* taken = take_turns(request);
  if (taken && may_wait) line_up(request, *taken);
  return taken;
}

SLUICE_RARE bool Turnstile::withdraw(Request& request) noexcept {
  const std::lock_guard lock(mutex_);
  if (!request.turn.line) return false;
  auto& waiters = lines_.find(std::exchange(request.turn.line, nullptr))->second.waiters;
  waiters.erase(waiters.iterator_to(request));
  return true;
}

// All are given up before any is passed on, so that a waiter that wants several can have them.
SLUICE_RARE void Turnstile::leave(Request& request) {
  SmallVector<Datum*, 4> freed(&lifeline_);
  SmallVector<Request*, 4> admitted(&lifeline_);
  std::unique_lock lock(mutex_);
  for (const FlowState& flow : request.flows) {
    const auto line = flow.commutes() ? lines_.find(flow.datum) : lines_.end();
    if (line == lines_.end() || line->second.holder != &request) continue;
    line->second.holder = nullptr;
    freed.push_back(flow.datum);
  }
  for (Datum* datum : freed) pass_on(datum, admitted);
  lock.unlock();
  for (Subscriber* next : admitted) next->inbox.post({Mail::Kind::resume, next});
}

// Returns the first datum, by address, whose turn another has.
Datum* Turnstile::take_turns(Request& request) {
  Datum* taken = nullptr;
  const auto precedes_taken = [&](const FlowState& flow) {
    return flow.commutes() && (!taken || std::less{}(flow.datum, taken));
  };
  for (const FlowState& flow : request.flows) {
    const auto line = precedes_taken(flow) ? lines_.find(flow.datum) : lines_.end();
    if (line != lines_.end() && line->second.holder && line->second.holder != &request) taken = flow.datum;
  }
  if (taken && request.turn.moves < moves_before_insisting) return taken;
  for (const FlowState& flow : request.flows) {
    if (precedes_taken(flow)) lines_[flow.datum].holder = &request;
  }
  return taken;
}

void Turnstile::line_up(Request& request, Datum& datum) {
  request.turn.line = &datum;
  lines_[&datum].waiters.insert(request);
}

void Turnstile::pass_on(Datum* datum, SmallVector<Request*, 4>& admitted) {
  Line& line = lines_[datum];
  while (!line.holder && !line.waiters.empty()) {
    Request& next = line.pop_best();
    if (Datum* taken = take_turns(next)) {
      if (next.turn.moves < moves_before_insisting) ++next.turn.moves;
      line_up(next, *taken);
    } else {
      admitted.push_back(&next);
    }
  }
  if (!line.holder) lines_.erase(datum);
}

// A holder closes its accesses before it leaves, so only the waiters are sure to keep their datum alive.
void Turnstile::audit(std::vector<std::string>& faults) {
  const std::lock_guard lock(mutex_);
  for (const auto& [datum, line] : lines_) {
    if (!line.holder) faults.emplace_back("a turn to commute has a line, and nobody has it");
    if (!line.waiters.empty() && datum->co_writers() < line.waiters.size()) {
      faults.push_back(describe(*datum) + ": a task waits for its turn with no access");
    }
  }
}

}  // namespace sluice::detail

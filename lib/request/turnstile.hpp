// Lets the commuting updates of each datum run one at a time. They pass it after they have opened their
// accesses and before they reserve, so one that waits here holds no room.
//
// A task takes its turns at all of its data or at none, and waits in the line of one that is taken. When that
// turn ends, the task may only find another taken, and move to that line. After a few such moves it
// *insists*: it takes its turns in order of address, and keeps them while it waits for the next. So nobody
// waits for ever, and those who hold and wait cannot form a cycle.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "request/request.hpp"

namespace sluice::detail {

// Thread-safe, and may be called with a token held.
class Turnstile {
 public:
  explicit Turnstile(Lifeline& lifeline) noexcept : lifeline_(lifeline), lines_(&lifeline) {}

  // Null if the request has its turns. Otherwise it is a datum whose turn is taken, and a request that
  // `may_wait` gets a `resume` letter once it has them.
  Datum* enter(Request& request, bool may_wait);
  // Stops its waiting. False if its letter has already been sent.
  bool withdraw(Request& request) noexcept;
  // Passes on whichever turns it has. Needs an open Scope.
  void leave(Request& request);

  void audit(std::vector<std::string>& faults);

 private:
  struct ByUrgency {
    bool operator()(const Request& a, const Request& b) const noexcept;
  };
  struct Line {
    // Takes out a waiter from near the front that has the least to fetch.
    Request& pop_best() noexcept;

    const Request* holder = nullptr;
    Multiset<Request, AwaitingTurn, ByUrgency> waiters;
  };

  Datum* take_turns(Request& request);
  void line_up(Request& request, Datum& datum);
  void pass_on(Datum* datum, SmallVector<Request*, 4>& admitted);

  Lifeline& lifeline_;
  std::mutex mutex_;                   // Guards what follows.
  std::pmr::map<Datum*, Line> lines_;  // Of the data whose turns are taken.
  std::uint64_t arrivals_ = 0;
};

}  // namespace sluice::detail

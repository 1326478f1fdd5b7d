// The requests that wait for room, by priority and then by arrival. tests/models/parking.pml checks the
// protocol.
//
// A waiter is *delayed* if it only waits for the device: its reservation is in force, or the lookahead is
// spent. It is *blocked* if a limit or the caller's grants leave no window for it, or those grants use up its
// tenant's quota; it then reserves nothing, and anybody may pass. The first delayed waiter may be overtaken a
// bounded number of times. After that nobody passes it, so the work in its way drains.
//
// Two kinds of waiter are outside that order. A prefetch holds back only later prefetches, and waits while
// the link has other work. And a task that stays within its tenant's reserved share is held back only by that
// tenant's own.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "observe/recorder.hpp"
#include "place/headroom.hpp"
#include "place/lookahead.hpp"
#include "place/siding.hpp"
#include "place/write_back.hpp"
#include "request/roll.hpp"
#include "request/ties.hpp"

namespace sluice::detail {

class Waiters {
 public:
  // One walk along the lines.
  struct Pass {
    Request* ahead = nullptr;  // The first delayed task so far.
    bool is_halted = false;    // A task delays all the rest.
    std::size_t blocked = 0;
  };

  Waiters(const Ground& ground, const Lookahead& lookahead, const Fetcher& fetcher, Headroom& headroom,
          WriteBack& write_back, Roll& roll, Recorder& recorder, Ties& ties, Driver clock)
      : ground_(ground),
        lookahead_(lookahead),
        fetcher_(fetcher),
        headroom_(headroom),
        write_back_(write_back),
        roll_(roll),
        recorder_(recorder),
        ties_(ties),
        clock_(clock) {}

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  // Whether any of them names the grants that its caller holds.
  [[nodiscard]] bool has_ties() const noexcept { return tied_ > 0; }
  [[nodiscard]] bool has_parked_a_task() const noexcept { return has_parked_a_task_; }
  // A snapshot, soonest first.
  [[nodiscard]] std::pmr::vector<Request*> all();

  std::uint64_t take_arrival() noexcept { return ++arrivals_; }
  // The request's reservation must have its needs.
  void add(Request& request);
  void remove(Request& request);
  void fail(Request& request, const Status& failure);
  // Begins a new *epoch*, in which everybody is worth another look.
  void note_room_changed();

  Pass begin_pass();
  // The next waiter whose room is clear, or null. It has left the queue, and its reservation is committed, so
  // the caller must anchor its copies before anything else.
  Request* next_admitted(Pass& pass);

  // Returns one that must back off, if there is one. It must come before count_newcomers().
  Request* judge_ties(Venue& device, const Ties::Report& report);

  // Most requests that look for room find it before the token is given up. This counts the others as parked.
  void count_newcomers() {
    while (!uncounted_.empty()) count_park(uncounted_.front());
  }
  // Brings Counters::starved_ns up to date.
  void count_starvation();

 private:
  enum class State : std::uint8_t { admitted, failed, blocked, delayed, delays_the_rest };

  // Who is before the waiter that is being looked at.
  struct Turn {
    Request* ahead = nullptr;  // The delayed waiter that it would overtake.
    bool is_first = true;      // It has the first call on every window.
  };

  // Nothing, if neither it nor the rest of its line can go in this pass.
  std::optional<Turn> turn_of(Request& request, const Pass& pass, const Lines::Walk& walk);
  State examine(Request& request, Turn turn);
  State examine_tentative(Request& request, Turn turn);
  State reserve(Request& request, Turn turn, const Reserver::Survey& survey);
  State without_reservation(Request& request);
  State follow_reservation(Request& request, Turn turn, bool is_fresh);
  State admit(Request& request, Request* ahead);
  [[nodiscard]] bool has_been_overtaken_by_its_task(const Request& prefetch) const;
  [[nodiscard]] Reserver::Terms terms_of(const Request& request, bool is_first) const;
  void recall_those_who_share_data_with(const Request& admitted);
  void count_park(Request& request);
  void dequeue(Request& request);

  const Ground ground_;
  const Lookahead& lookahead_;
  const Fetcher& fetcher_;
  Headroom& headroom_;
  WriteBack& write_back_;
  Roll& roll_;
  Recorder& recorder_;
  Ties& ties_;
  const Driver clock_;
  Lines lines_{ground_.cache.tenancy.tenants().size()};
  Siding siding_{ground_.cache, lines_, ground_.lifeline};
  std::size_t size_ = 0;
  std::size_t tied_ = 0;
  bool has_parked_a_task_ = false;
  std::uint64_t arrivals_ = 0;
  LooseList<Request, Uncounted> uncounted_;
  std::optional<std::chrono::nanoseconds> starved_since_;
  std::uint64_t epoch_ = 1;
};

}  // namespace sluice::detail

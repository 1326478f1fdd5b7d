// The requests that wait for room, by priority and then by arrival. tests/models/parking.pml checks the
// protocol.
//
// A waiter is *delayed* if it only waits for the device: its reservation is in force, or the lookahead is
// spent. It is *blocked* if a limit or the caller's grants leave no window for it, or those grants use up its
// tenant's quota; it then reserves nothing, and anybody may pass. The first delayed waiter may be overtaken a
// bounded number of times. After that nobody passes it, so the work in its way drains.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "observe/recorder.hpp"
#include "place/lookahead.hpp"
#include "place/write_back.hpp"
#include "request/roll.hpp"

namespace sluice::detail {

class Waiters {
  struct HigherPriority {
    bool operator()(const Request& a, const Request& b) const noexcept { return a.priority > b.priority; }
  };

 public:
  using Queue = Multiset<Request, Parked, HigherPriority>;

  // One walk along the queue.
  struct Pass {
    Queue::iterator next;
    bool is_sweep = false;     // It goes on past any number of blocked waiters.
    Request* ahead = nullptr;  // The first delayed waiter so far.
    std::size_t blocked = 0;
  };

  Waiters(const Ground& ground, const Lookahead& lookahead, WriteBack& write_back, Roll& roll,
          Recorder& recorder, Backend& clock) noexcept
      : ground_(ground),
        lookahead_(lookahead),
        write_back_(write_back),
        roll_(roll),
        recorder_(recorder),
        clock_(clock) {}

  [[nodiscard]] bool empty() const noexcept { return queue_.empty(); }
  [[nodiscard]] Queue& queue() noexcept { return queue_; }
  // A pass has left blocked waiters that it did not have time for.
  [[nodiscard]] bool needs_sweep() const noexcept { return needs_sweep_ && !empty(); }

  // The request's reservation must have its needs.
  void add(Request& request);
  void remove(Request& request);
  void fail(Request& request, const Error& failure);
  // Begins a new *epoch*, in which everybody is worth another look.
  void note_room_changed() noexcept;

  // Nobody is admitted without a pool.
  Pass begin_pass(bool has_pool, bool is_sweep) noexcept;
  // The next waiter whose room is clear, or null. It has left the queue, and its reservation is committed, so
  // the caller must anchor its copies before anything else.
  Request* next_admitted(Pass& pass);

  // Most requests that look for room find it before the token is given up. This counts the others as parked.
  void count_newcomers() {
    while (!uncounted_.empty()) count_park(uncounted_.front());
  }
  // Brings Counters::starved_ns up to date.
  void count_starvation();

 private:
  enum class State : std::uint8_t { admitted, failed, blocked, delayed, delays_the_rest };

  State examine(Request& request, Request* ahead);
  State reserve(Request& request, Request* ahead, bool all_resident);
  State without_reservation(Request& request);
  State follow_reservation(Request& request, Request* ahead, bool is_fresh);
  State admit(Request& request, Request* ahead);
  [[nodiscard]] Reserver::Terms terms_of(const Request& request, bool is_first) const;
  void count_park(Request& request);
  void dequeue(Request& request);

  const Ground ground_;
  const Lookahead& lookahead_;
  WriteBack& write_back_;
  Roll& roll_;
  Recorder& recorder_;
  Backend& clock_;
  Queue queue_;
  LooseList<Request, Uncounted> uncounted_;
  std::optional<std::chrono::nanoseconds> starved_since_;
  std::uint64_t epoch_ = 1;
  bool needs_sweep_ = false;
};

}  // namespace sluice::detail

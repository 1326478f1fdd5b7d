// The state of a device's pool, and the commands that change its size.
//
//   state     meaning                                                             next
//   absent    the memory was released or never taken; the next task takes it      draining, swapping
//   ready     tasks are admitted                                                  draining
//   draining  a change is wanted: nobody is admitted, and the tail is cleared     any
//   swapping  the tail is gone, and the driver is called with no token held       absent, ready, draining
//
// The *tail* is what a change does not keep: all of a pool that is replaced, and nothing of one that grows in
// place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dispatch/inbox.hpp"
#include "place/shortages.hpp"
#include "place/waiters.hpp"
#include "request/commons.hpp"
#include "transfer/health.hpp"

namespace sluice::detail {

class Resizer {
 public:
  // The lower parts that it uses, beside the ground.
  struct Wiring {
    Waiters& waiters;
    WriteBack& write_back;
    const Shortages& shortages;
    Roll& roll;
    Health& health;
    Commons& commons;
    Inbox& inbox;
  };

  Resizer(const Ground& ground, const Wiring& wiring);

  [[nodiscard]] bool is_ready() const noexcept { return state_ == State::ready; }
  // Whether the copy lies before the tail, or there is none.
  [[nodiscard]] bool spares(const Copy& copy) const noexcept {
    return state_ != State::draining || copy.end() <= kept_bytes();
  }
  [[nodiscard]] bool waits_for_a_grant() const noexcept;
  [[nodiscard]] bool is_swapping() const noexcept { return state_ == State::swapping; }
  // Why a request is not to wait for room: it exceeds the capacity and always will, or is a prefetch that
  // exceeds a limit.
  [[nodiscard]] Status refusal_of(const Request& request) const;

  void add(Request& resize);
  void remove(Request& resize);
  // Takes the next step that the device's state allows.
  void advance();
  // For the letter that says that the driver has answered.
  void end_swap();

 private:
  enum class State : std::uint8_t { absent, ready, draining, swapping };

  [[nodiscard]] bool is_changing() const noexcept { return state_ == State::draining || is_swapping(); }
  void begin_draining();
  void begin_swap(PoolMemory::Swap swap, std::size_t kept_bytes = 0);
  void come_to_rest();

  [[nodiscard]] std::size_t size_after(const PoolChange& change) const noexcept;
  void drain(Request& resize);
  [[nodiscard]] std::size_t kept_bytes() const noexcept;
  // Returns whether it is clear.
  bool clear_tail(Request& resize);
  [[nodiscard]] Copy* last_in_tail() const noexcept;
  template <class Visit>
  void for_each_in_tail(Visit visit) const;
  void finish(Request& resize, Status outcome);
  void fail_waiters(const Status& failure);

  const Ground ground_;
  const Wiring wiring_;
  State state_ = State::absent;
  std::pmr::vector<Request*> resizes_{&ground_.lifeline};
  bool retried_write_backs_ = false;  // For the first of them.
  bool is_pool_wanted_ = false;  // It was in use or asked for, so it comes back when a limit of 0 is lifted.
  std::size_t calls_until_round_ = 0;
  PoolMemory::Swap swap_;
};

}  // namespace sluice::detail

// The state of a device's pool, and the commands that change its size.
//
//   state     meaning                                                             next
//   absent    the memory was released or never taken; the next task takes it      draining, swapping
//   ready     tasks are admitted                                                  draining
//   draining  a change is wanted: nobody is admitted, and owners write back       any
//   swapping  the arena is empty, and the driver is called with no token held     absent, ready, draining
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
  [[nodiscard]] bool is_draining() const noexcept { return state_ == State::draining; }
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
  void begin_swap(PoolMemory::Swap swap);
  void come_to_rest();

  [[nodiscard]] std::size_t size_after(const PoolChange& change) const noexcept;
  void drain(Request& resize);
  void write_back_owners(Request& resize);
  void finish(Request& resize, Status outcome);
  void fail_waiters(const Status& failure);

  const Ground ground_;
  const Wiring wiring_;
  State state_ = State::absent;
  std::pmr::vector<Request*> resizes_{&ground_.lifeline};
  bool retried_write_backs_ = false;  // For the first of them.
  bool is_pool_wanted_ = false;  // It was in use or asked for, so it comes back when a limit of 0 is lifted.
  PoolMemory::Swap swap_;
};

}  // namespace sluice::detail

// A datum's bytes on the host.
//
//   state          meaning                                        left by
//   absent         there is no memory for it                      adopt, lock, begin_fill (if it is empty)
//   stale          it lacks the value                             begin_fill, lock, give_up
//   filling        a write-back is writing it                     end_fill
//   passing        a write-back goes to the disk in its place     end_fill
//   current        it has the value, and uploads may read it      outdate, lock, give_up
//   locked         it has the value, and a host writer is next    outdate, unlock
//   being_written  a host writer has it, and it lacks the value   end_write, unlock
#pragma once

#include <cstdint>
#include <utility>

#include "support/check.hpp"

namespace sluice::detail {

class Mirror {
 public:
  Mirror(void* address, bool is_current) noexcept
      : address_(address), state_(is_current ? State::current : without_value()) {}

  [[nodiscard]] void* address() const noexcept { return address_; }
  [[nodiscard]] bool is_current() const noexcept {
    return state_ == State::current || state_ == State::locked;
  }
  [[nodiscard]] bool is_filling() const noexcept { return state_ == State::filling || is_passing(); }
  [[nodiscard]] bool is_passing() const noexcept { return state_ == State::passing; }
  [[nodiscard]] bool is_locked() const noexcept {
    return state_ == State::locked || state_ == State::being_written;
  }
  [[nodiscard]] bool is_read() const noexcept { return uploads_ > 0; }
  // No transfer touches it. An upload of an older value can outlast that value.
  [[nodiscard]] bool is_idle() const noexcept { return !is_filling() && !is_read(); }

  // Somebody is waiting for the owner to fill it.
  [[nodiscard]] bool is_wanted() const noexcept { return is_wanted_; }
  void want() noexcept { is_wanted_ = true; }
  void stop_wanting() noexcept { is_wanted_ = false; }

  void adopt(void* address) noexcept {
    address_ = address;
    if (state_ == State::absent) state_ = State::stale;
  }
  void give_up() noexcept {
    address_ = nullptr;
    state_ = State::absent;
  }

  // The datum's version has moved.
  void outdate() noexcept {
    is_wanted_ = false;
    if (!is_current()) return;
    state_ = state_ == State::locked ? State::being_written : without_value();
  }

  void begin_upload() noexcept { ++uploads_; }
  void end_upload() noexcept { --uploads_; }

  void begin_fill(bool passes = false) noexcept {
    ensure(state_ == without_value() && !is_read(), "only a stale mirror that nothing reads is filled");
    state_ = passes ? State::passing : State::filling;
    is_wanted_ = false;
  }
  void end_fill(bool has_value) noexcept {
    state_ = has_value ? State::current : without_value();
    if (has_value) is_wanted_ = false;
  }

  void lock() noexcept {
    ensure(is_idle(), "the host writes no mirror that a transfer touches");
    state_ = is_current() ? State::locked : State::being_written;
  }
  // The writer was never granted.
  void unlock() noexcept { state_ = is_current() ? State::current : without_value(); }
  void end_write() noexcept {
    state_ = State::current;
    is_wanted_ = false;
  }

 private:
  enum class State : std::uint8_t { absent, stale, filling, passing, being_written, current, locked };

  [[nodiscard]] State without_value() const noexcept { return address_ ? State::stale : State::absent; }

  void* address_;              // Fixed if it is the caller's.
  std::uint16_t uploads_ = 0;  // At most one for each device.
  State state_ : 7;
  bool is_wanted_ : 1 = false;
};

}  // namespace sluice::detail

// A datum's life.
//
//   live      it takes new accesses
//   retiring  it takes none, and the open ones are ending; a retire that is withdrawn goes back to `live`
//   retired   its value is gone for good, and its home is free once nothing touches that
#pragma once

#include <bit>
#include <cstdint>

namespace sluice::detail {

class Life {
 public:
  [[nodiscard]] bool is_live() const noexcept { return state_ == State::live; }
  // Live, not pending and with no family. Every access asks, and compilers would test the bits one by one.
  [[nodiscard]] bool is_ordinary() const noexcept {
    Life telling = *this;
    telling.has_reduction = telling.is_being_made = telling.is_spoilt = telling.has_had_co_writer = false;
    return std::bit_cast<std::uint8_t>(telling) == 0;
  }
  [[nodiscard]] bool is_retired() const noexcept { return state_ == State::retired; }

  // False if that has begun already.
  bool begin_retiring() noexcept {
    if (!is_live()) return false;
    state_ = State::retiring;
    return true;
  }
  void cancel_retiring() noexcept {
    if (state_ == State::retiring) state_ = State::live;
  }
  // Also for a live datum whose last handle has gone.
  void retire() noexcept { state_ = State::retired; }

  bool has_reduction : 1 = false;
  bool is_pending : 1 = false;         // See datum_pending.cpp.
  bool is_being_made : 1 = false;      // Its makers are under way.
  bool is_spoilt : 1 = false;          // What they make is to be dropped.
  bool has_had_co_writer : 1 = false;  // That was granted.
  bool has_family : 1 = false;         // Requests claim its bytes there, and do not enter its gate.

 private:
  enum class State : std::uint8_t { live, retiring, retired };

  State state_ : 2 = State::live;
};

}  // namespace sluice::detail

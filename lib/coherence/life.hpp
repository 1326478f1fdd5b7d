// A datum's life.
//
//   live      it takes new accesses
//   retiring  it takes none, and the open ones are ending; a retire that is withdrawn goes back to `live`
//   retired   its value is gone for good, and its home is free once nothing touches that
#pragma once

#include <cstdint>

namespace sluice::detail {

class Life {
 public:
  [[nodiscard]] bool is_live() const noexcept { return state_ == State::live; }
  [[nodiscard]] bool is_ordinary() const noexcept { return is_live() && !is_pending; }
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

 private:
  enum class State : std::uint8_t { live, retiring, retired };

  State state_ : 3 = State::live;
};

}  // namespace sluice::detail

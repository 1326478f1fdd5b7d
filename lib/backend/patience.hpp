// How often a poller looks at a device that has work in flight.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "support/crowding.hpp"

namespace sluice::detail {

// The pause before the next look is a small share of the wait so far, so an end is never noticed much later
// than it came. Pauses are only long enough to sleep in once nothing has ended for 800 microseconds.
constexpr std::chrono::microseconds pause_after(std::chrono::nanoseconds waited) noexcept {
  using std::chrono::microseconds;
  constexpr int share = 16;
  return std::clamp(duration_cast<microseconds>(waited / share), microseconds(1), microseconds(200));
}

// For a wait that is short beside the tens of microseconds that waking a thread takes. Returns false if it
// gave up because the machine is crowded, and the caller should then sleep.
template <class Ready>
bool spin_until(Ready ready, std::chrono::microseconds longest) {
  const auto end = std::chrono::steady_clock::now() + longest;
  while (!ready() && std::chrono::steady_clock::now() < end) {
    if (!try_to_yield()) return false;
  }
  return true;
}

class Patience {
 public:
  // For a poll that found nothing.
  std::chrono::microseconds next() noexcept {
    const auto now = std::chrono::steady_clock::now();
    if (!fruitless_since_) fruitless_since_ = now;
    return last_ = pause_after(now - *fruitless_since_);
  }
  // Whether the next poll will follow this one within a few microseconds.
  [[nodiscard]] bool is_eager() const noexcept { return last_ <= std::chrono::microseconds(4); }
  void reset() noexcept { *this = {}; }

 private:
  std::optional<std::chrono::steady_clock::time_point> fruitless_since_;
  std::chrono::microseconds last_{};
};

}  // namespace sluice::detail

// The manager token. Its state is two bits:
//
//   held  a thread is working on the manager's behalf
//   mail  the inbox may have messages that nobody has taken
//
// A poster sets `mail` after pushing. A holder clears it before draining, and can only leave while it is
// clear, so a message is never stranded. Whoever finds the state at zero knows that all earlier posts have
// been handled. tests/models/token.pml checks this.
#pragma once

#include <atomic>

namespace sluice::detail {

class Token {
 public:
  // Acquire pairs with the release in try_leave() and leave_with_mail().
  bool try_take() noexcept { return (state_.fetch_or(held, std::memory_order_acquire) & held) == 0; }
  bool try_take_without_mail() noexcept {
    unsigned expected = 0;
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }
  // A hint, for spinning without stealing the cache line.
  [[nodiscard]] bool looks_held() const noexcept {
    return (state_.load(std::memory_order_relaxed) & held) != 0;
  }

  // Returns whether a holder will see it. If not, the caller must try for the token.
  bool flag_mail() noexcept { return (state_.fetch_or(mail) & held) != 0; }
  [[nodiscard]] bool has_mail() const noexcept { return (state_.load() & mail) != 0; }

  // The rest are for the holder.
  bool take_mail() noexcept {
    if (!has_mail()) return false;
    state_.fetch_and(~mail);
    return true;
  }
  bool try_leave() noexcept {
    unsigned expected = held;
    return state_.compare_exchange_strong(expected, 0, std::memory_order_release, std::memory_order_relaxed);
  }
  // The holder must then see to it that somebody comes back.
  void leave_with_mail() noexcept { state_.exchange(mail); }

 private:
  static constexpr unsigned held = 1;
  static constexpr unsigned mail = 2;
  std::atomic<unsigned> state_ = 0;
};

}  // namespace sluice::detail

// Letting other threads run during a short wait.
//
// A yield returns at once if the core has nothing else to do. If it has, the yield gives away a whole time
// slice, which is milliseconds, whereas a thread that sleeps is soon let back in. So a thread that has lost
// time to a yield takes the machine to be *crowded* for a while, and sleeps.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace sluice::detail {

// The kernel's default timer slack. A sleep lasts this much longer than it was asked to.
inline constexpr std::chrono::microseconds shortest_sleep{50};

// What one thread has seen of its yields.
class Crowding {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static Crowding& of_this_thread() noexcept {
    thread_local Crowding crowding;
    return crowding;
  }

  [[nodiscard]] bool is_crowded(Time now) const noexcept { return now < crowded_until_; }

  // The next yield is put off for long enough that yields take only a small share of the thread's time.
  void note_yield(Time began, Time ended) noexcept {
    constexpr int share = 32;
    constexpr std::chrono::nanoseconds longest = std::chrono::milliseconds(250);
    if (ended - began > 8 * shortest_sleep) {
      crowded_until_ = ended + std::min(share * (ended - began), longest);
    }
  }

 private:
  Time crowded_until_;
};

// Does nothing on a crowded machine, and returns false.
inline bool try_to_yield() noexcept {
  Crowding& crowding = Crowding::of_this_thread();
  const Crowding::Time began = std::chrono::steady_clock::now();
  if (crowding.is_crowded(began)) return false;
  std::this_thread::yield();
  crowding.note_yield(began, std::chrono::steady_clock::now());
  return true;
}

inline void sleep_briefly() noexcept { std::this_thread::sleep_for(std::chrono::microseconds(1)); }

inline void give_way() noexcept {
  if (!try_to_yield()) sleep_briefly();
}

}  // namespace sluice::detail

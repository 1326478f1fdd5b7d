#pragma once

#include <atomic>

#include "support/crowding.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

inline void relax_cpu(unsigned times = 1) noexcept {
  for (unsigned i = 0; i < times; ++i) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

// Spins briefly, then gives the core away in case the thread that is waited for has been preempted.
class Backoff {
 public:
  void pause() noexcept {
    if (spins_ > max_spins) return give_way();
    relax_cpu(spins_);
    spins_ *= 2;
  }

 private:
  static constexpr unsigned max_spins = 64;
  unsigned spins_ = 1;
};

// One byte, for sections of a few dozen instructions.
class SpinLock {
 public:
  void lock() noexcept {
    // Acquire pairs with the release in unlock().
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      contend();
    }
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  SLUICE_RARE void contend() noexcept {
    Backoff backoff;
    while (locked_.load(std::memory_order_relaxed) || locked_.exchange(true, std::memory_order_acquire)) {
      backoff.pause();
    }
  }

  std::atomic<bool> locked_ = false;
};

}  // namespace sluice::detail

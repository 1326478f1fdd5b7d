#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>

#include "support/paths.hpp"

namespace sluice::detail {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

// Lets threads sleep on a condition that lives elsewhere. Notifying costs one load while nobody sleeps.
// The condition must be changed under a lock that `ready` takes too, or by a sequentially consistent store.
class Signal {
 public:
  void notify() {
    if (sleepers_.load() > 0) wake_all();
  }

  // Returns at once if `ready()`, and otherwise after the next notify() or at the deadline.
  template <class Ready>
  void sleep_unless(Ready ready, Deadline deadline = {}) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const std::uint64_t seen = epoch_;
    lock.unlock();
    const bool skip = ready();
    lock.lock();
    const auto notified = [&] { return skip || epoch_ != seen; };
    if (deadline) {
      changed_.wait_until(lock, *deadline, notified);
    } else {
      changed_.wait(lock, notified);
    }
    --sleepers_;
  }

 private:
  SLUICE_RARE void wake_all() {
    const std::lock_guard lock(mutex_);
    ++epoch_;
    changed_.notify_all();
  }

  std::atomic<unsigned> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t epoch_ = 0;
};

}  // namespace sluice::detail

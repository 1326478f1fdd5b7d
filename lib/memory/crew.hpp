#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

#include "support/spin_lock.hpp"
#include "support/workers.hpp"

namespace sluice::detail {

// Shares a piece of work between the calling thread and some of oneTBB's. The caller never waits for a helper
// to turn up, so a busy pool only makes the work slower. For one caller at a time.
class Crew {
 public:
  // The caller is one of the `threads`.
  explicit Crew(std::size_t threads) noexcept : threads_(threads) {}

  // Calls `work` once with each index below `count`, and returns when all those calls have.
  template <class Work>
  void share(std::size_t count, const Work& work) {
    const std::shared_ptr<Shift> shift = call_helpers(count, std::cref(work));
    if (!shift) {
      for (std::size_t index = 0; index < count; ++index) work(index);
      return;
    }
    shift->take_part();
    for (Backoff backoff; shift->ended.load() < count;) backoff.pause();
  }

 private:
  // A helper that comes late finds nothing to do, and touches only this.
  struct Shift {
    Shift(std::size_t total, std::function<void(std::size_t)> each) : count(total), work(std::move(each)) {}

    void take_part() {
      for (std::size_t index = begun++; index < count; index = begun++) {
        work(index);
        ++ended;
      }
    }

    const std::size_t count;
    const std::function<void(std::size_t)> work;
    std::atomic<std::size_t> begun = 0;
    std::atomic<std::size_t> ended = 0;
  };

  // Null if there is no memory for a shift. A helper that cannot start is one that has not turned up.
  std::shared_ptr<Shift> call_helpers(std::size_t count, std::function<void(std::size_t)> work) noexcept {
    std::shared_ptr<Shift> shift;
    try {
      shift = std::make_shared<Shift>(count, std::move(work));
      const std::size_t hands = threads_ > 1 ? std::min({threads_, count, allowed_threads()}) : 1;
      if (hands > 1 && !helpers_) helpers_ = tbb_workers(threads_ - 1);
      for (std::size_t helper = 1; helper < hands; ++helper) helpers_([shift] { shift->take_part(); });
      return shift;
    } catch (...) {
      return shift;
    }
  }

  const std::size_t threads_;
  Executor helpers_;  // Made at first need.
};

}  // namespace sluice::detail

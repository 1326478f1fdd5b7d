// Makes one chosen step of a program fail, so that a test can try each in turn.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sluice::test {

class Fuse {
 public:
  enum class Fails : bool { once, from_then_on };

  // Lets `steps` go by.
  void arm(std::int64_t steps, Fails fails) noexcept {
    fails_ = fails;
    has_blown_ = false;
    steps_left_ = steps;
    is_armed_ = true;
  }
  void disarm() noexcept { is_armed_ = false; }
  [[nodiscard]] bool has_blown() const noexcept { return has_blown_; }

  // Whether this step is to fail.
  bool blows() noexcept {
    if (!is_armed_) return false;
    const std::int64_t left = steps_left_--;
    if (left > 0 || (left < 0 && fails_ == Fails::once)) return false;
    has_blown_ = true;
    return true;
  }

 private:
  std::atomic<bool> is_armed_ = false;
  std::atomic<bool> has_blown_ = false;
  std::atomic<Fails> fails_ = Fails::once;
  std::atomic<std::int64_t> steps_left_ = 0;
};

// Those of the whole process.
extern Fuse allocations;
extern Fuse thread_starts;

// Calls `program` with each number of steps in turn, until it no longer blows the fuse, and returns how many
// times it did.
template <class Program>
std::int64_t sweep(const Fuse& fuse, Program program) {
  for (std::int64_t steps = 0;; ++steps) {
    if (!program(steps) || !fuse.has_blown()) return steps;
  }
}

}  // namespace sluice::test

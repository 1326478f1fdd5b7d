#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "graph/sequence/backlog.hpp"

namespace sluice::graph::detail {

// How far a sequence's queued tasks have been planned, and when to plan again. A plan covers all of them, so
// it is only made once a fair share are new. That bounds how often each task is planned.
class Horizon {
 public:
  void note_queued(const Job& job) noexcept { ++count_of(job); }
  void note_taken(const Job& job) noexcept { --count_of(job); }

  // The ranks below `end` have been planned, or need not be.
  void extend(std::uint64_t end, Backlog::Tasks& unrequested) noexcept {
    end_ = end;
    planned_ += std::exchange(unplanned_, 0);
    for (auto task = unrequested.rbegin(); task != unrequested.rend() && task->rank >= end; ++task) {
      if (task->state != Job::State::queued) continue;
      --planned_;
      ++unplanned_;
    }
  }

  [[nodiscard]] std::uint64_t end() const noexcept { return end_; }
  [[nodiscard]] bool has_unplanned() const noexcept { return unplanned_ > 0; }
  // For a caller that is about to block, and so has nothing better to do.
  [[nodiscard]] bool is_worth_a_wait() const noexcept {
    return has_unplanned() && 4 * unplanned_ >= planned_;
  }
  // For a worker. While nobody is blocked, more tasks are probably on their way.
  [[nodiscard]] bool is_worth_a_worker(bool is_anybody_blocked) const noexcept {
    constexpr std::size_t fewest_tasks = 32;
    return unplanned_ >= fewest_tasks && (is_anybody_blocked ? is_worth_a_wait() : unplanned_ >= planned_);
  }

 private:
  std::size_t& count_of(const Job& job) noexcept { return job.rank < end_ ? planned_ : unplanned_; }

  std::uint64_t end_ = 0;
  std::size_t planned_ = 0;
  std::size_t unplanned_ = 0;
};

}  // namespace sluice::graph::detail

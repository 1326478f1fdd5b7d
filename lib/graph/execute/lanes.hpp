#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "graph/execute/job.hpp"

namespace sluice::graph::detail {

// How far requests may run ahead of each place's work. Urgent jobs pass all but `most_waiting`.
struct Pace {
  // Far more than any device admits ahead, and few enough that a huge graph is not all in memory as requests.
  static constexpr std::size_t most_outstanding = 4096;

  std::size_t most_waiting = most_outstanding;  // For their grants, on one device.
  std::size_t most_on_host = most_outstanding;
  // From this rank on the order may yet improve, so a device gets only enough to keep it busy.
  std::uint64_t firm_until = UINT64_MAX;
  bool fills_gaps = false;  // An idle device whose next job is not ready takes a later one.
};

// Says which job to request next. A device takes its jobs in order, and the host as they become ready.
class Lanes {
 public:
  Pace pace;

  void grow_to(std::size_t devices);

  // These put a job that is apart into the lane of its place.
  void push_back(Job& job) noexcept;
  void push_front(Job& job) noexcept;
  // Sets a queued job apart again.
  void remove(Job& job) noexcept;
  // Moves it ahead of all that are not urgent. Its predecessors must have been hurried first.
  void hurry(Job& job) noexcept;

  // Null if nothing may be requested now.
  Job* take() noexcept;
  // These are for a job that was taken. One that is apart is only released.
  void release(Job& job) noexcept;
  void end(const Job& job) noexcept;
  // A junction that a release has left with no predecessors, or null.
  Job* take_junction() noexcept;

  // The jobs that have been taken and have not ended.
  [[nodiscard]] std::size_t outstanding() const noexcept { return outstanding_; }
  [[nodiscard]] std::size_t outstanding_on_host() const noexcept { return host_.outstanding; }
  // For one place, with those that are queued.
  [[nodiscard]] std::size_t backlog(Place place) noexcept;
  [[nodiscard]] std::size_t waiting(Place place) noexcept { return lane_of(place).waiting; }

 private:
  using Queue = LooseList<Job, InQueue>;

  struct Lane {
    Queue& queue_for(const Job& job) noexcept { return job.is_urgent ? urgent : others; }

    Queue urgent;
    Queue others;
    LooseList<Job, AmongReady> ready;
    std::size_t queued = 0;
    std::size_t waiting = 0;  // Taken, and not released.
    std::size_t lagging = 0;  // Those of them that may lag.
    std::size_t outstanding = 0;
  };

  Lane& lane_of(Place place) noexcept { return place.is_host() ? host_ : devices_[place.index()]; }
  void note_ready(Job& job) noexcept;
  Job* next_on_device(Lane& lane) const noexcept;
  Job* next_on_host() noexcept;

  std::deque<Lane> devices_;
  Lane host_;
  LooseList<Job, AmongReady> junctions_;
  std::size_t outstanding_ = 0;
};

}  // namespace sluice::graph::detail

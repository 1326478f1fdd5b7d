#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "memory/crew.hpp"
#include "memory/host_memory.hpp"
#include "sluice/backend.hpp"

namespace sluice::detail {

// Copies between one device and host memory that it cannot reach, in pieces, through a pinned ring for each
// direction. Nothing ever waits for room in a ring: a piece that has none is left for the next pump(). The
// pieces that start together are a *load*: they share the copying threads, a call and an event.
//
// A value that has no room on the host passes between the device and its file in the same way.
class Stager {
 public:
  struct Job {
    Route route = Route::upload;
    Transfer transfer = {};  // Packed on the device's side.
    bool may_pin = false;    // The host side is a whole mirror of sluice's own.
    FileSpot on_disk = {};   // If it has a file, that is the host side.
    int priority = 0;
    void* tag = nullptr;
    Status outcome = {};
    std::size_t started_bytes = 0;
    std::size_t running_pieces = 0;
  };

  Stager(Backend& backend, HostMemory& host_memory, std::size_t buffer_bytes, std::size_t threads,
         Lifeline& lifeline);

  // Quick, and safe with a token held.
  void add(Job job);

  // Does a bounded amount of copying, with no token held. Appends the jobs that ended to `ended`, and returns
  // whether anything moved. Returns at once if another thread is pumping.
  bool pump(std::pmr::vector<Job>& ended);

  // There must be no jobs.
  void free_buffer();

 private:
  struct Piece {
    Job* job;
    std::size_t offset;      // Within the job.
    std::size_t size_bytes;  // 0 for a whole job that bypasses the ring.
    std::byte* staged;
  };
  struct Load {
    std::pmr::vector<Piece> pieces;
    Event event = Event::none;
  };
  struct Lane {
    Lane(Route way, Lifeline& lifeline) : route(way), waiting(&lifeline), jobs(&lifeline), loads(&lifeline) {}

    Route route;
    std::pmr::multimap<int, Job, std::greater<>> waiting;  // By priority.
    std::pmr::deque<Job> jobs;                             // Those whose turn has come.
    std::size_t started_jobs = 0;  // These, at the front, have no piece left to start.
    std::pmr::deque<Load> loads;
    std::size_t head = 0;  // Both count bytes for ever; the ring holds those between them.
    std::size_t tail = 0;
  };

  static bool has_job_to_start(Lane& lane);
  bool start_load(Lane& lane);
  bool add_piece(Lane& lane, Load& load, std::size_t most_bytes);
  void queue(Lane& lane, Load load);
  bool end_load(Lane& lane);
  void copy_on_host(const Load& load);
  static void copy_on_disk(const Piece& piece);
  bool bypasses_ring(Job& job);

  const Driver backend_;
  Lifeline& lifeline_;
  HostMemory& host_memory_;
  const std::size_t ring_bytes_;
  const bool holds_bytes_;
  std::mutex arrivals_mutex_;
  std::pmr::vector<Job> arrivals_{&lifeline_};
  std::mutex pump_mutex_;  // Guards what follows.
  std::byte* buffer_ = nullptr;
  std::array<Lane, 2> lanes_ = {Lane(Route::upload, lifeline_), Lane(Route::download, lifeline_)};
  Crew crew_;
};

}  // namespace sluice::detail

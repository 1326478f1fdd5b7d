#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include "memory/host_memory.hpp"
#include "sluice/backend.hpp"

namespace sluice::detail {

// Copies between one device and host memory that it cannot reach, in pieces, through a pinned ring for each
// direction. Nothing ever waits for room in a ring: a piece that has none is left for the next pump().
class Stager {
 public:
  struct Job {
    Route route = Route::upload;
    Transfer transfer = {};  // Packed on the device's side.
    bool may_pin = false;    // The host side is a whole mirror of sluice's own.
    void* tag = nullptr;
    Status outcome = {};
    std::size_t started_bytes = 0;
    std::size_t running_pieces = 0;
  };

  Stager(Backend& backend, HostMemory& host_memory, std::size_t buffer_bytes);

  // Quick, and safe with a token held.
  void add(Job job);

  // Does a bounded amount of copying, with no token held. Appends the jobs that ended to `ended`, and returns
  // whether anything moved. Returns at once if another thread is pumping.
  bool pump(std::vector<Job>& ended);

  // There must be no jobs.
  void free_buffer();

 private:
  struct Piece {
    Job* job;
    std::size_t offset;      // Within the job.
    std::size_t size_bytes;  // 0 for a whole job that bypasses the ring.
    std::byte* staged;
    Event event;
  };
  struct Lane {
    std::deque<Job> jobs;
    std::size_t started_jobs = 0;  // These, at the front, have no piece left to start.
    std::deque<Piece> pieces;
    std::size_t head = 0;  // Both count bytes for ever; the ring holds those between them.
    std::size_t tail = 0;
  };

  bool start_piece(Lane& lane);
  bool end_piece(Lane& lane);
  bool bypasses_ring(const Job& job);
  void queue(Lane& lane, Piece piece, const Transfer& transfer);

  Backend& backend_;
  HostMemory& host_memory_;
  const std::size_t ring_bytes_;
  std::mutex arrivals_mutex_;
  std::vector<Job> arrivals_;
  std::mutex pump_mutex_;  // Guards what follows.
  std::byte* buffer_ = nullptr;
  std::array<Lane, 2> lanes_;  // By Route.
};

}  // namespace sluice::detail

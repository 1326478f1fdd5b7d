#include "memory/stager.hpp"

#include <algorithm>
#include <cstring>

#include "backend/pages.hpp"

namespace sluice::detail {
namespace {

// Enough for the host to fill one while the device drains another.
constexpr std::size_t pieces_per_ring = 4;
constexpr std::size_t pieces_per_pump = 4;

// Calls `visit(row, column, done_bytes, run_bytes)` for the runs that make up a range of the packed bytes.
template <class Visit>
void for_each_run(const Transfer& transfer, std::size_t offset, std::size_t size_bytes, Visit visit) {
  for (std::size_t done = 0; done < size_bytes;) {
    const std::size_t column = (offset + done) % transfer.row_bytes;
    const std::size_t run = std::min(transfer.row_bytes - column, size_bytes - done);
    visit((offset + done) / transfer.row_bytes, column, done, run);
    done += run;
  }
}

}  // namespace

Stager::Stager(Backend& backend, HostMemory& host_memory, std::size_t buffer_bytes)
    : backend_(backend), host_memory_(host_memory), ring_bytes_(footprint(buffer_bytes / 2)) {}

void Stager::add(Job job) {
  const std::lock_guard lock(arrivals_mutex_);
  arrivals_.push_back(std::move(job));
}

bool Stager::pump(std::vector<Job>& ended) {
  const std::unique_lock pumping(pump_mutex_, std::try_to_lock);
  if (!pumping) return false;
  {
    const std::lock_guard lock(arrivals_mutex_);
    for (Job& job : arrivals_) lanes_[static_cast<std::size_t>(job.route)].jobs.push_back(std::move(job));
    arrivals_.clear();
  }
  bool moved = false;
  for (Lane& lane : lanes_) {
    for (std::size_t i = 0; i < pieces_per_pump && start_piece(lane); ++i) moved = true;
    for (std::size_t i = 0; i < pieces_per_pump && end_piece(lane); ++i) moved = true;
    for (; lane.started_jobs > 0 && lane.jobs.front().running_pieces == 0; --lane.started_jobs) {
      ended.push_back(std::move(lane.jobs.front()));
      lane.jobs.pop_front();
    }
  }
  return moved;
}

void Stager::free_buffer() {
  const std::lock_guard lock(pump_mutex_);
  if (buffer_) backend_.deallocate_staging(std::exchange(buffer_, nullptr), 2 * ring_bytes_);
}

// With no ring to be had, the driver's own slow path is still right, and here it blocks no token.
bool Stager::bypasses_ring(const Job& job) {
  const void* host = job.route == Route::upload ? job.transfer.from : job.transfer.to;
  if (job.may_pin) {
    host_memory_.try_pin_mirror(backend_, host, bytes_of(job.transfer));
    if (backend_.reaches(host, bytes_of(job.transfer))) return true;
  }
  if (!buffer_ && ring_bytes_ > 0) {
    if (Result<void*> buffer = backend_.allocate_staging(2 * ring_bytes_)) {
      buffer_ = static_cast<std::byte*>(*buffer);
    }
  }
  return buffer_ == nullptr;
}

bool Stager::start_piece(Lane& lane) {
  if (lane.started_jobs == lane.jobs.size()) return false;
  Job& job = lane.jobs[lane.started_jobs];
  const Transfer& whole = job.transfer;
  if (!job.outcome) {
    job.started_bytes = bytes_of(whole);
  } else if (job.started_bytes == 0 && bypasses_ring(job)) {
    job.started_bytes = bytes_of(whole);
    queue(lane, {&job, 0, 0, nullptr, Event::none}, whole);
  } else {
    const std::size_t slot = lane.head % ring_bytes_;
    const std::size_t size = std::min(
        {bytes_of(whole) - job.started_bytes, footprint(ring_bytes_ / pieces_per_ring), ring_bytes_ - slot});
    if (lane.head - lane.tail + footprint(size) > ring_bytes_) return false;
    lane.head += footprint(size);
    std::byte* staged = buffer_ + static_cast<std::size_t>(job.route) * ring_bytes_ + slot;
    const Piece piece{&job, std::exchange(job.started_bytes, job.started_bytes + size), size, staged,
                      Event::none};
    if (job.route == Route::upload) {
      for_each_run(whole, piece.offset, size, [&](auto row, auto column, auto done, auto run) {
        std::memcpy(staged + done, row_read(whole, row) + column, run);
      });
      queue(lane, piece, {row_written(whole, 0) + piece.offset, staged, size, 1, size, size});
    } else {
      queue(lane, piece, {staged, row_read(whole, 0) + piece.offset, size, 1, size, size});
    }
  }
  if (job.started_bytes == bytes_of(whole)) ++lane.started_jobs;
  return true;
}

// A piece that could not be queued still takes its turn, so that the ring is freed in order.
void Stager::queue(Lane& lane, Piece piece, const Transfer& transfer) {
  if (Result<Event> event = backend_.copy(piece.job->route, {&transfer, 1}, nullptr)) {
    piece.event = *event;
  } else {
    piece.job->outcome = event.status();
  }
  ++piece.job->running_pieces;
  lane.pieces.push_back(piece);
}

bool Stager::end_piece(Lane& lane) {
  if (lane.pieces.empty()) return false;
  const Piece piece = lane.pieces.front();
  Job& job = *piece.job;
  if (piece.event != Event::none) {
    Result<bool> passed = backend_.query(piece.event);
    if (passed.ok() && !*passed) return false;
    backend_.recycle(piece.event);
    if (!passed.ok()) job.outcome = passed.status();
  }
  if (job.route == Route::download && job.outcome.ok()) {
    for_each_run(job.transfer, piece.offset, piece.size_bytes,
                 [&](auto row, auto column, auto done, auto run) {
                   std::memcpy(row_written(job.transfer, row) + column, piece.staged + done, run);
                 });
  }
  lane.tail += footprint(piece.size_bytes);
  --job.running_pieces;
  lane.pieces.pop_front();
  return true;
}

}  // namespace sluice::detail

#include "memory/stager.hpp"

#include <algorithm>
#include <cstring>

#include "backend/pages.hpp"
#include "support/failure.hpp"

namespace sluice::detail {
namespace {

// Enough for the host to fill one while the device drains another.
constexpr std::size_t loads_per_ring = 4;
constexpr std::size_t loads_per_pump = 4;
constexpr std::size_t most_pieces = 64;
// A thread's share of a load comes in slices, each long enough to be worth a hand-over.
constexpr std::size_t slice_bytes = 256 * KiB;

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

Stager::Stager(Backend& backend, HostMemory& host_memory, std::size_t buffer_bytes, std::size_t threads,
               Lifeline& lifeline)
    : backend_(backend),
      lifeline_(lifeline),
      host_memory_(host_memory),
      ring_bytes_(footprint(buffer_bytes / 2)),
      holds_bytes_(backend.info().holds_bytes),
      crew_(threads) {}

void Stager::add(Job job) {
  const std::lock_guard lock(arrivals_mutex_);
  arrivals_.push_back(std::move(job));
}

bool Stager::pump(std::pmr::vector<Job>& ended) {
  const std::unique_lock pumping(pump_mutex_, std::try_to_lock);
  if (!pumping) return false;
  {
    const std::lock_guard lock(arrivals_mutex_);
    for (Job& job : arrivals_) {
      const int priority = job.priority;
      lanes_[static_cast<std::size_t>(job.route)].waiting.emplace(priority, std::move(job));
    }
    arrivals_.clear();
  }
  bool moved = false;
  for (Lane& lane : lanes_) {
    for (std::size_t i = 0; i < loads_per_pump && start_load(lane); ++i) moved = true;
    for (std::size_t i = 0; i < loads_per_pump && end_load(lane); ++i) moved = true;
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
bool Stager::bypasses_ring(Job& job) {
  const void* host = job.route == Route::upload ? job.transfer.from : job.transfer.to;
  if (std::exchange(job.may_pin, false)) {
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

bool Stager::has_job_to_start(Lane& lane) {
  if (lane.started_jobs == lane.jobs.size() && !lane.waiting.empty()) {
    lane.jobs.push_back(std::move(lane.waiting.begin()->second));
    lane.waiting.erase(lane.waiting.begin());
  }
  return lane.started_jobs < lane.jobs.size();
}

// A job that bypasses the ring ends its load, so that the next one's pinning does not hold it up.
bool Stager::start_load(Lane& lane) {
  const std::size_t first_job = lane.started_jobs;
  const std::size_t full = lane.head + footprint(ring_bytes_ / loads_per_ring);
  Load load{std::pmr::vector<Piece>(&lifeline_)};
  while (load.pieces.size() < most_pieces && has_job_to_start(lane)) {
    Job& job = lane.jobs[lane.started_jobs];
    if (!job.outcome) {
      ++lane.started_jobs;
      continue;
    }
    if (job.may_pin && !load.pieces.empty()) break;
    if (job.started_bytes == 0 && load.pieces.empty() && bypasses_ring(job)) {
      if (job.on_disk.file) {
        job.outcome = failure(Code::out_of_host_memory, [] {
          return Error(Code::out_of_host_memory,
                       "it has no mirror, and the device has no staging buffer: see staging_bytes");
        });
        continue;
      }
      load.pieces.push_back({&job, 0, 0, nullptr});
      ++lane.started_jobs;
      break;
    }
    if (!add_piece(lane, load, full - lane.head)) break;
  }
  if (load.pieces.empty()) return lane.started_jobs > first_job;
  queue(lane, std::move(load));
  return true;
}

bool Stager::add_piece(Lane& lane, Load& load, std::size_t most_bytes) {
  Job& job = lane.jobs[lane.started_jobs];
  const std::size_t slot = lane.head % ring_bytes_;
  const std::size_t size =
      std::min({bytes_of(job.transfer) - job.started_bytes, most_bytes, ring_bytes_ - slot});
  if (size == 0 || lane.head - lane.tail + footprint(size) > ring_bytes_) return false;
  lane.head += footprint(size);
  std::byte* staged = buffer_ + static_cast<std::size_t>(lane.route) * ring_bytes_ + slot;
  load.pieces.push_back({&job, job.started_bytes, size, staged});
  job.started_bytes += size;
  if (job.started_bytes == bytes_of(job.transfer)) ++lane.started_jobs;
  return true;
}

// A load that could not be queued still takes its turn, so that the ring is freed in order.
void Stager::queue(Lane& lane, Load load) {
  std::pmr::vector<Transfer> transfers(&lifeline_);
  for (const auto& [job, offset, size, staged] : load.pieces) {
    ++job->running_pieces;
    if (!staged) {
      transfers.push_back(job->transfer);
    } else if (lane.route == Route::upload) {
      transfers.push_back({row_written(job->transfer, 0) + offset, staged, size, 1, size, size});
    } else {
      transfers.push_back({staged, row_read(job->transfer, 0) + offset, size, 1, size, size});
    }
  }
  if (lane.route == Route::upload) copy_on_host(load);
  if (Result<Event> event = backend_.copy(lane.route, transfers, nullptr)) {
    load.event = *event;
  } else {
    for (const Piece& piece : load.pieces) piece.job->outcome = event.status();
  }
  lane.loads.push_back(std::move(load));
}

bool Stager::end_load(Lane& lane) {
  if (lane.loads.empty()) return false;
  const Load& load = lane.loads.front();
  if (load.event != Event::none) {
    Result<bool> passed = backend_.query(load.event);
    if (passed.ok() && !*passed) return false;
    backend_.recycle(load.event);
    for (const Piece& piece : load.pieces) {
      if (!passed.ok()) piece.job->outcome = passed.status();
    }
  }
  if (lane.route == Route::download) copy_on_host(load);
  for (const Piece& piece : load.pieces) {
    lane.tail += footprint(piece.size_bytes);
    --piece.job->running_pieces;
  }
  lane.loads.pop_front();
  return true;
}

void Stager::copy_on_disk(const Piece& piece) {
  Job& job = *piece.job;
  if (!job.outcome) return;
  const std::uint64_t offset = job.on_disk.offset + piece.offset;
  job.outcome = job.route == Route::upload ? job.on_disk.file->read(offset, piece.staged, piece.size_bytes)
                                           : job.on_disk.file->write(offset, piece.staged, piece.size_bytes);
}

void Stager::copy_on_host(const Load& load) {
  std::pmr::vector<Piece> slices(&lifeline_);
  std::size_t all_bytes = 0;
  for (const auto& [job, offset, size, staged] : load.pieces) {
    if (job->on_disk.file) {
      copy_on_disk({job, offset, size, staged});
      continue;
    }
    for (std::size_t done = 0; done < size && job->outcome.ok() && holds_bytes_; done += slice_bytes) {
      slices.push_back({job, offset + done, std::min(slice_bytes, size - done), staged + done});
    }
    all_bytes += size;
  }
  const auto copy = [](const Piece& slice) {
    const Transfer& whole = slice.job->transfer;
    for_each_run(whole, slice.offset, slice.size_bytes, [&](auto row, auto column, auto done, auto run) {
      if (slice.job->route == Route::upload) {
        std::memcpy(slice.staged + done, row_read(whole, row) + column, run);
      } else {
        std::memcpy(row_written(whole, row) + column, slice.staged + done, run);
      }
    });
  };
  if (all_bytes <= slice_bytes) return void(std::ranges::for_each(slices, copy));
  crew_.share(slices.size(), [&](std::size_t index) { copy(slices[index]); });
}

}  // namespace sluice::detail

#include "manager/pool.hpp"

#include <fmt/core.h>

#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t aligned_down(std::size_t size_bytes) noexcept {
  return size_bytes / alignment_bytes * alignment_bytes;
}

}  // namespace

// The free figure is only an estimate, so a capacity that was taken from it may shrink until it fits.
void Pool::open(std::optional<std::size_t> capacity_bytes) {
  const std::size_t wanted =
      aligned_down(capacity_bytes ? *capacity_bytes : device_.backend()->available_bytes() / 10 * 9);
  Swap swap{.old_bytes = wanted, .wanted_bytes = wanted, .fall_back = !capacity_bytes};
  perform(swap);
  if (!swap.base) swap.outcome.check();
  if (!swap.base && !capacity_bytes) {
    throw Error(Code::out_of_device_memory, device_.name() + " has no free memory");
  }
  base_ = swap.base;
  capacity_bytes_ = swap.got_bytes;
  device_.arena.reset(capacity_bytes_);
}

void Pool::close() {
  if (base_) device_.backend()->deallocate(std::exchange(base_, nullptr), capacity_bytes_);
}

SLUICE_RARE void Pool::enqueue(Request& change) {
  device_.unsettle();
  change.room_bytes = aligned_down(change.room_bytes);
  change.parking.retried_write_backs = false;
  const bool in_use = device_.residency.bytes(Shelf::in_use) > 0 || !device_.waiters.queue().empty();
  if (change.kind == Request::Kind::release_memory && (in_use || is_changing())) {
    return device_.abort(change,
                         Error(Code::busy, fmt::format("the memory of {} is in use", device_.name())));
  }
  if (change.kind == Request::Kind::resize && is_ready() && change.room_bytes == capacity_bytes_) {
    return device_.finish(change);
  }
  device_.waiters.revoke_all();
  change.stage = Request::Stage::parked;
  changes_.push_back(&change);
}

void Pool::remove(Request& change) {
  std::erase(changes_, &change);
  if (!is_changing()) refuse_waiters({});
}

bool Pool::advance() {
  if (swapping_) return false;
  if (!changes_.empty()) return drain(*changes_.front());
  if (base_ || device_.waiters.queue().empty()) return false;
  begin_swap(capacity_bytes_, false);
  return true;
}

bool Pool::drain(Request& change) {
  Residency& residency = device_.residency;
  if (residency.bytes(Shelf::in_use) > 0 || residency.bytes(Shelf::writing_back) > 0) return false;
  if (residency.bytes(Shelf::owned) > 0) {
    if (!std::exchange(change.parking.retried_write_backs, true)) device_.write_back.retry_stuck_copies();
    bool progressed = false;
    for (Copy* copy : residency.all(Shelf::owned)) {
      if (copy->is_stuck()) {
        device_.abort(change, device_.write_back.last_failure());
        return true;
      }
      device_.write_back.add(*copy);
      progressed |= copy->writing_back || copy->is_stuck();
    }
    return progressed;
  }
  for (Copy* copy : residency.all(Shelf::clean)) residency.drop(*copy);
  change.stage = Request::Stage::running;
  const bool resizes = change.kind == Request::Kind::resize;
  begin_swap(resizes ? change.room_bytes : 0, resizes);
  return true;
}

void Pool::begin_swap(std::size_t wanted_bytes, bool fall_back) {
  device_.arena.reset(0);
  swapping_ = true;
  swap_ = {std::exchange(base_, nullptr), capacity_bytes_, wanted_bytes, 0, fall_back};
  device_.core().defer_chore([this] {
    perform(swap_);
    device_.send({Mail::Kind::pool_swapped});
  });
}

// The old pool goes first, because a full card cannot hold both.
void Pool::perform(Swap& swap) const {
  Backend& backend = *device_.backend();
  if (swap.base) backend.deallocate(std::exchange(swap.base, nullptr), swap.old_bytes);
  for (std::size_t size_bytes = swap.wanted_bytes; size_bytes > 0;) {
    Result<void*> memory = backend.allocate(size_bytes);
    if (memory) {
      swap.base = static_cast<std::byte*>(*memory);
      swap.got_bytes = size_bytes;
      return;
    }
    if (swap.outcome.ok()) {
      const std::size_t free_bytes = backend.available_bytes();
      swap.outcome = Error(memory.error().code(),
                           fmt::format("{} could not allocate a pool of {} bytes, with {} free: {}",
                                       device_.name(), size_bytes, free_bytes, memory.error().what()),
                           {.shortage = {.needed_bytes = size_bytes, .free_bytes = free_bytes}});
    }
    if (!swap.fall_back || memory.error().code() == Code::device_lost) return;
    size_bytes = size_bytes > swap.old_bytes ? swap.old_bytes : aligned_down(size_bytes / 4 * 3);
  }
}

void Pool::end_swap() {
  swapping_ = false;
  base_ = swap_.base;
  device_.arena.reset(swap_.got_bytes);
  Status outcome = std::move(swap_.outcome);
  if (outcome.code() == Code::device_lost) device_.note_loss(outcome.error());
  if (changes_.empty() || changes_.front()->stage != Request::Stage::running) return refuse_waiters(outcome);

  Request& change = *changes_.front();
  if (change.kind == Request::Kind::resize) capacity_bytes_ = swap_.got_bytes;
  if (!outcome) {
    Shortage shortage = outcome.error().shortage();
    shortage.capacity_bytes = capacity_bytes_;
    outcome = Error(outcome.code(),
                    fmt::format("{}; its capacity is now {} bytes", outcome.message(), capacity_bytes_),
                    {.shortage = shortage});
  }
  remove(change);
  change.outcome = std::move(outcome);
  device_.finish(change);
}

// Fails the waiters that no longer fit, or all of them if there is a `failure`.
void Pool::refuse_waiters(const Status& failure) {
  Waiters::Queue& queue = device_.waiters.queue();
  for (auto next = queue.begin(); next != queue.end();) {
    Request& request = *next++;
    if (!failure) {
      device_.abort(request, on_behalf_of(request.name, failure.error()));
    } else if (request.room_bytes > capacity_bytes_ && changes_.empty()) {
      device_.abort(request, device_.too_large_error(request));
    }
  }
  device_.waiters.note_change();
}

}  // namespace sluice::detail

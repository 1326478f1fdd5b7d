#include "manager/pool.hpp"

#include <fmt/format.h>

#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/errors.hpp"
#include "support/mebibytes.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t aligned_down(std::size_t size_bytes) noexcept {
  return size_bytes / alignment_bytes * alignment_bytes;
}

}  // namespace

void Pool::open(const DeviceOptions& options) {
  options_ = options;
  options_.least_capacity_bytes = footprint(std::min(options.least_capacity_bytes, SIZE_MAX / 2));
  sizes_from_free_ = !options.capacity_bytes;
  capacity_bytes_ = aligned_down(options.capacity_bytes.value_or(0));
  if (options.allocate_at_first_use) {
    if (sizes_from_free_) capacity_bytes_ = share_of(device_.backend()->available_bytes());
    return;
  }
  Swap swap = first_swap();
  perform(swap);
  swap.outcome.check();
  base_ = swap.base;
  capacity_bytes_ = swap.got_bytes;
  sizes_from_free_ = false;
  device_.arena.reset(capacity_bytes_);
}

void Pool::close() {
  if (base_) device_.backend()->deallocate(std::exchange(base_, nullptr), device_.arena.capacity_bytes());
}

std::size_t Pool::size_after(const Request& change) const noexcept {
  if (change.kind == Request::Kind::release_memory) return 0;
  if (change.kind == Request::Kind::resize) return std::min(change.room_bytes, limit_bytes_);
  return std::min(change.room_bytes, capacity_bytes_);
}

void Pool::apply(const Request& change) noexcept {
  if (change.kind == Request::Kind::limit) limit_bytes_ = change.room_bytes;
  if (change.kind != Request::Kind::resize) return;
  capacity_bytes_ = change.room_bytes;
  sizes_from_free_ = false;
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
  if (is_ready() && !is_changing() && size_after(change) == size_bytes()) {
    apply(change);
    refuse_waiters({});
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
  if (base_ || device_.waiters.queue().empty() || limit_bytes_ == 0) return false;
  begin_swap(first_swap());
  return true;
}

Pool::Swap Pool::first_swap() const noexcept {
  if (sizes_from_free_) return {.wanted_bytes = limit_bytes_, .if_refused = Swap::IfRefused::look_again};
  return {.wanted_bytes = size_bytes()};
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
  // A limit leaves a pool that was released, or never taken, to the next task.
  if (change.kind == Request::Kind::limit && !base_ && (limit_bytes_ > 0 || sizes_from_free_)) {
    apply(change);
    remove(change);
    device_.finish(change);
  } else {
    begin_swap({base_, size_bytes(), size_after(change),
                change.kind == Request::Kind::limit ? Swap::IfRefused::shrink : Swap::IfRefused::fall_back});
  }
  return true;
}

void Pool::begin_swap(Swap swap) {
  device_.arena.reset(0);
  swapping_ = true;
  base_ = nullptr;
  swap_ = std::move(swap);
  device_.core().defer_chore([this] {
    perform(swap_);
    device_.send({Mail::Kind::pool_swapped});
  });
}

std::size_t Pool::share_of(std::size_t free_bytes) const noexcept {
  const auto bytes =
      static_cast<std::size_t>(static_cast<double>(std::min(free_bytes, SIZE_MAX / 2)) * options_.free_share);
  return aligned_down(bytes - std::min(bytes, options_.margin_bytes));
}

Error Pool::refusal(Code code, std::size_t needed_bytes, std::string_view advice,
                    std::string_view cause) const {
  const std::size_t free_bytes = device_.backend()->available_bytes();
  return {code,
          fmt::format("{} needs {} for its pool, and has {} free: {} ({})", device_.name(),
                      in_mebibytes(needed_bytes), in_mebibytes(free_bytes), advice, cause),
          {.shortage = {.needed_bytes = needed_bytes, .free_bytes = free_bytes}}};
}

// The old pool goes first, because a full card cannot hold both. The free figure is only an estimate, and
// others may be racing for it, so a size that came from it shrinks until it fits.
void Pool::perform(Swap& swap) const {
  Backend& backend = *device_.backend();
  if (swap.base) backend.deallocate(std::exchange(swap.base, nullptr), swap.old_bytes);
  const bool looks_again = swap.if_refused == Swap::IfRefused::look_again;
  const std::size_t least_bytes = std::max(looks_again ? options_.least_capacity_bytes : 0, alignment_bytes);
  std::size_t size_bytes = swap.wanted_bytes;
  while (true) {
    if (looks_again) {
      swap.share_bytes = share_of(backend.available_bytes());
      size_bytes = std::min(size_bytes, swap.share_bytes);
    }
    if (size_bytes == 0 || (looks_again && swap.share_bytes < least_bytes)) break;
    Result<void*> memory = backend.allocate(size_bytes);
    if (memory) {
      swap.base = static_cast<std::byte*>(*memory);
      swap.got_bytes = size_bytes;
      if (looks_again) swap.outcome = {};
      return;
    }
    if (swap.outcome.ok()) {
      swap.outcome = refusal(memory.error().code(), size_bytes, "lower the capacity", memory.error().what());
    }
    if (swap.if_refused == Swap::IfRefused::give_up || memory.error().code() == Code::device_lost) return;
    if (size_bytes <= least_bytes) break;
    const std::size_t smaller_bytes = std::max(aligned_down(size_bytes / 4 * 3), least_bytes);
    if (size_bytes <= swap.old_bytes) {
      size_bytes = smaller_bytes;
    } else {
      size_bytes = swap.if_refused == Swap::IfRefused::fall_back ? swap.old_bytes
                                                                 : std::max(smaller_bytes, swap.old_bytes);
    }
  }
  if (!looks_again) return;
  swap.outcome =
      refusal(Code::out_of_device_memory, least_bytes, "lower the size of the largest task, or the margin",
              fmt::format("it may take {:g} of what is free, less {} bytes", options_.free_share,
                          options_.margin_bytes));
}

void Pool::end_swap() {
  swapping_ = false;
  base_ = swap_.base;
  device_.arena.reset(swap_.got_bytes);
  Status outcome = std::move(swap_.outcome);
  if (outcome.code() == Code::device_lost) device_.note_loss(outcome.error());
  if (changes_.empty() || changes_.front()->stage != Request::Stage::running) {
    if (base_ && std::exchange(sizes_from_free_, false)) {
      capacity_bytes_ = swap_.got_bytes == limit_bytes_ ? swap_.share_bytes : swap_.got_bytes;
    }
    return refuse_waiters(outcome);
  }

  Request& change = *changes_.front();
  if (!outcome) {
    change.room_bytes = swap_.got_bytes;
    Shortage shortage = outcome.error().shortage();
    shortage.capacity_bytes = swap_.got_bytes;
    outcome = Error(outcome.code(),
                    fmt::format("{}; its capacity is now {} bytes", outcome.message(), swap_.got_bytes),
                    {.shortage = shortage});
  }
  apply(change);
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
    } else if (device_.is_too_large(request) && is_settled()) {
      device_.abort(request, device_.too_large_error(request));
    }
  }
  device_.waiters.note_change();
}

}  // namespace sluice::detail

#include "memory/pool_memory.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "support/exception_text.hpp"
#include "support/failure.hpp"
#include "support/mebibytes.hpp"

namespace sluice::detail {

PoolMemory::PoolMemory(Driver backend, const std::string& device_name, const DeviceOptions& options)
    : backend_(backend),
      device_name_(device_name),
      options_(options),
      capacity_bytes_(aligned_down(options.capacity_bytes.value_or(0))),
      capacity_is_forecast_(!options.capacity_bytes) {
  if (options.allocate_at_first_use) {
    if (capacity_is_forecast_) capacity_bytes_ = share_of(backend.available_bytes());
    return;
  }
  Swap swap = begin_taking();
  perform(swap);
  swap.outcome.check();
  end_swap(swap);
}

void PoolMemory::free() {
  if (base_) deallocate(std::exchange(base_, nullptr), std::exchange(allocated_bytes_, 0));
}

void PoolMemory::set_capacity(std::size_t capacity_bytes) noexcept {
  capacity_bytes_ = capacity_bytes;
  capacity_is_forecast_ = false;
}

PoolMemory::Swap PoolMemory::begin_taking() const noexcept {
  if (capacity_is_forecast_) return {.wanted_bytes = limit_bytes_, .if_refused = Swap::IfRefused::look_again};
  return {.wanted_bytes = size_bytes()};
}

PoolMemory::Swap PoolMemory::begin_swap(std::size_t wanted_bytes, Swap::IfRefused if_refused) noexcept {
  if (kept_bytes(wanted_bytes) > 0) return {base_, allocated_bytes_, wanted_bytes, if_refused, true};
  allocated_bytes_ = 0;
  return {std::exchange(base_, nullptr), size_bytes(), wanted_bytes, if_refused};
}

std::size_t PoolMemory::kept_bytes(std::size_t wanted_bytes) const noexcept {
  if (!base_ || wanted_bytes > most_bytes_) return 0;
  if (wanted_bytes >= allocated_bytes_) return allocated_bytes_;
  const std::size_t step_bytes = std::lcm(step_bytes_, alignment_bytes);
  return wanted_bytes / step_bytes * step_bytes;
}

void PoolMemory::end_swap(const Swap& swap) noexcept {
  allocated_bytes_ = swap.got_bytes;
  if (swap.is_in_place) return;
  base_ = static_cast<std::byte*>(swap.got.memory);
  most_bytes_ = swap.got.most_bytes;
  step_bytes_ = std::max<std::size_t>(swap.got.step_bytes, 1);
  if (base_ && swap.if_refused == Swap::IfRefused::look_again) {
    set_capacity(swap.got_bytes == limit_bytes_ ? swap.share_bytes : swap.got_bytes);
  }
}

std::size_t PoolMemory::share_of(std::size_t free_bytes) const noexcept {
  const auto bytes =
      static_cast<std::size_t>(static_cast<double>(std::min(free_bytes, SIZE_MAX / 2)) * options_.free_share);
  return aligned_down(bytes - std::min(bytes, options_.margin_bytes));
}

Status PoolMemory::refusal(Code code, std::size_t needed_bytes, std::string_view advice,
                           std::string_view cause) const {
  const std::size_t free_bytes = backend_.available_bytes();
  return failure(code, [&]() -> Error {
    return {code,
            fmt::format("{} needs {} for its pool, and has {} free: {} ({})", device_name_,
                        in_mebibytes(needed_bytes), in_mebibytes(free_bytes), advice, cause),
            {.shortage = {.needed_bytes = needed_bytes, .free_bytes = free_bytes}}};
  });
}

Result<Pool> PoolMemory::allocate(std::size_t size_bytes) const noexcept try {
  if (!options_.allocator.allocate) return backend_.allocate_pool(size_bytes);
  void* memory = nullptr;
  backend_.backend().run_on_device({}, [&] { memory = options_.allocator.allocate(size_bytes); });
  if (!memory) return Error(Code::out_of_device_memory, "the caller's allocator gave null");
  if (reinterpret_cast<std::uintptr_t>(memory) % alignment_bytes == 0) return Pool{memory};
  deallocate(memory, size_bytes);
  return Error(Code::invalid_argument, "the caller's allocator gave memory that is not aligned to 256 bytes");
} catch (...) {
  return failure(Code::out_of_device_memory, [] {
    return Error(Code::out_of_device_memory, "the caller's allocator threw: " + exception_text());
  });
}

// If the caller's function throws, the memory is the caller's to worry about.
void PoolMemory::deallocate(void* memory, std::size_t size_bytes) const noexcept try {
  if (!options_.allocator.deallocate) return backend_.deallocate(memory, size_bytes);
  backend_.backend().run_on_device({}, [&] { options_.allocator.deallocate(memory, size_bytes); });
} catch (...) {
  return;
}

void PoolMemory::perform(Swap& swap) const { swap.is_in_place ? resize_in_place(swap) : replace(swap); }

// A size between two steps is reached from the lower one. Under a limit it takes what it can get.
void PoolMemory::resize_in_place(Swap& swap) const {
  swap.got_bytes = swap.old_bytes;
  const auto move_end = [&](std::size_t size_bytes) {
    const Status moved = backend_.resize_pool(swap.base, swap.got_bytes, size_bytes);
    if (moved) swap.got_bytes = size_bytes;
    if (!moved && swap.outcome.ok()) {
      swap.outcome = refusal(moved.code(), swap.wanted_bytes, "lower the capacity", moved.error().what());
    }
    return moved.ok();
  };
  const std::size_t kept = kept_bytes(swap.wanted_bytes);
  if (kept < swap.old_bytes && !move_end(kept)) return;
  for (std::size_t size_bytes = swap.wanted_bytes; size_bytes > kept && !move_end(size_bytes);) {
    if (swap.if_refused != Swap::IfRefused::shrink || swap.outcome.code() == Code::device_lost) return;
    size_bytes = aligned_down(size_bytes / 4 * 3);
  }
}

// The old pool goes first, because a full card cannot hold both. The free figure is only an estimate, and
// others may be racing for it, so a size that came from it shrinks until it fits.
void PoolMemory::replace(Swap& swap) const {
  if (swap.base) deallocate(std::exchange(swap.base, nullptr), swap.old_bytes);
  const bool looks_again = swap.if_refused == Swap::IfRefused::look_again;
  const std::size_t least_wanted_bytes = looks_again ? options_.least_capacity_bytes : 0;
  const std::size_t least_bytes = footprint(std::clamp(least_wanted_bytes, alignment_bytes, SIZE_MAX / 2));
  std::size_t size_bytes = swap.wanted_bytes;
  while (true) {
    if (looks_again) {
      swap.share_bytes = share_of(backend_.available_bytes());
      size_bytes = std::min(size_bytes, swap.share_bytes);
    }
    if (size_bytes == 0 || (looks_again && swap.share_bytes < least_bytes)) break;
    Result<Pool> memory = allocate(size_bytes);
    if (memory) {
      swap.got = *memory;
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
  swap.outcome = failure(Code::out_of_device_memory, [&] {
    return refusal(Code::out_of_device_memory, least_bytes,
                   "lower the size of the largest task, or the margin",
                   fmt::format("it may take {:g} of what is free, less {} bytes", options_.free_share,
                               options_.margin_bytes));
  });
}

}  // namespace sluice::detail

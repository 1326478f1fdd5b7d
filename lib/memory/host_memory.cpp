#include "memory/host_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "support/failure.hpp"

namespace sluice::detail {
namespace {

Status over_budget(std::string_view option, std::size_t needed, std::size_t used,
                   std::size_t budget) noexcept {
  return failure(Code::out_of_host_memory, [&]() -> Error {
    return {Code::out_of_host_memory,
            fmt::format("{} more bytes would exceed {}: {} of {} are in use", needed, option, used, budget),
            {.shortage = {.needed_bytes = needed, .capacity_bytes = budget, .free_bytes = budget - used}}};
  });
}

const std::byte* bytes_at(const void* host) { return static_cast<const std::byte*>(host); }

}  // namespace

Result<void*> HostMemory::allocate_mirror(std::size_t size_bytes) {
  std::size_t used = mirror_bytes_.load();
  do {
    if (size_bytes > mirror_budget_bytes_ - used) {
      return over_budget("mirror_budget_bytes", size_bytes, used, mirror_budget_bytes_);
    }
  } while (!mirror_bytes_.compare_exchange_weak(used, used + size_bytes));
  void* mirror = size_bytes < least_pinned_mirror_bytes
                     ? std::aligned_alloc(alignment_bytes, footprint(size_bytes))
                     : map_pages(size_bytes, backing_);
  if (mirror) return mirror;
  refund_mirror(size_bytes);
  return failure(Code::out_of_host_memory, [&] {
    return Error(Code::out_of_host_memory,
                 fmt::format("the system refused {} bytes for a mirror", size_bytes),
                 {.shortage = {.needed_bytes = size_bytes}});
  });
}

void HostMemory::free_mirror(void* mirror, std::size_t size_bytes) {
  if (size_bytes < least_pinned_mirror_bytes) return std::free(mirror);
  unpin(mirror);
  unmap_pages(mirror, size_bytes);
}

void HostMemory::try_pin_mirror(Driver backend, const void* mirror, std::size_t size_bytes) {
  if (size_bytes < least_pinned_mirror_bytes) return;
  const std::lock_guard lock(mutex_);
  const auto pin =
      pins_.try_emplace(bytes_at(mirror), Pin{size_bytes, false, std::pmr::vector<Driver>(&lifeline_)}).first;
  if (!extend(*pin, backend) && pin->second.through.empty()) pins_.erase(pin);
}

Status HostMemory::pin_region(const void* host, std::size_t size_bytes) {
  const std::lock_guard lock(mutex_);
  const auto after = pins_.lower_bound(bytes_at(host) + size_bytes);
  if (after != pins_.begin() &&
      std::prev(after)->first + std::prev(after)->second.size_bytes > bytes_at(host)) {
    return Error(Code::invalid_argument, "the region overlaps one that is already pinned");
  }
  const auto pin =
      pins_.emplace(bytes_at(host), Pin{size_bytes, true, std::pmr::vector<Driver>(&lifeline_)}).first;
  Status first_failure;
  for (const Driver backend : backends_) {
    Status outcome = extend(*pin, backend);
    if (first_failure.ok()) first_failure = std::move(outcome);
  }
  if (!first_failure && pin->second.through.empty()) pins_.erase(pin);
  return first_failure;
}

std::optional<std::size_t> HostMemory::region_bytes(const void* host) {
  const std::lock_guard lock(mutex_);
  const auto pin = pins_.find(bytes_at(host));
  if (pin == pins_.end() || !pin->second.is_region) return std::nullopt;
  return pin->second.size_bytes;
}

void HostMemory::unpin(const void* host) {
  const std::lock_guard lock(mutex_);
  if (const auto pin = pins_.find(bytes_at(host)); pin != pins_.end()) undo(pin);
}

void HostMemory::add_backend(Driver backend, bool holds_bytes) {
  const std::lock_guard lock(mutex_);
  backends_.push_back(backend);
  if (!holds_bytes) backing_ = Backing::on_touch;
  for (auto& pin : pins_) {
    if (pin.second.is_region) static_cast<void>(extend(pin, backend));  // What cannot be pinned is staged.
  }
}

void HostMemory::forget_backends() {
  const std::lock_guard lock(mutex_);
  while (!pins_.empty()) undo(pins_.begin());
  backends_.clear();
}

Status HostMemory::extend(Pins::value_type& pin, Driver backend) {
  auto& [host, entry] = pin;
  if (backend.reaches(host, entry.size_bytes)) return {};
  const std::size_t charge = entry.through.empty() ? entry.size_bytes : 0;
  if (charge > pin_budget_bytes_ - pinned_bytes_) {
    return over_budget("pin_budget_bytes", charge, pinned_bytes_, pin_budget_bytes_);
  }
  if (Status outcome = backend.pin(host, entry.size_bytes); !outcome) return outcome;
  entry.through.push_back(backend);
  pinned_bytes_ += charge;
  return {};
}

void HostMemory::undo(Pins::iterator pin) {
  for (const Driver backend : pin->second.through) backend.unpin(pin->first);
  if (!pin->second.through.empty()) pinned_bytes_ -= pin->second.size_bytes;
  pins_.erase(pin);
}

}  // namespace sluice::detail

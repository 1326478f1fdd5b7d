#include "memory/host_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "support/failure.hpp"

namespace sluice::detail {
namespace {

Status over_pin_budget(std::size_t needed, std::size_t used, std::size_t budget) noexcept {
  return failure(Code::out_of_host_memory, [&]() -> Error {
    return {
        Code::out_of_host_memory,
        fmt::format("{} more bytes would exceed pin_budget_bytes: {} of {} are in use", needed, used, budget),
        {.shortage = {.needed_bytes = needed, .capacity_bytes = budget, .free_bytes = budget - used}}};
  });
}

const std::byte* bytes_at(const void* host) { return static_cast<const std::byte*>(host); }

std::size_t slab_border_before(std::size_t offset) noexcept {
  return offset / HostMemory::least_slab_bytes * HostMemory::least_slab_bytes;
}

std::size_t slab_border_after(std::size_t offset) noexcept {
  return slab_border_before(offset + HostMemory::least_slab_bytes - 1);
}

}  // namespace

HostMemory::~HostMemory() {
  for (const auto& [begin, tract] : tracts_) unmap_pages(tract.data(), tract.size());
}

std::byte* HostMemory::map_tract(std::size_t size_bytes) {
  auto* begin = static_cast<std::byte*>(map_pages(size_bytes, backing_));
  const std::lock_guard lock(tracts_mutex_);
  if (begin) tracts_.emplace(begin, std::span(begin, size_bytes));
  return begin;
}

std::span<std::byte> HostMemory::tract_around(const std::byte* address) {
  const std::lock_guard lock(tracts_mutex_);
  return std::prev(tracts_.upper_bound(address))->second;
}

void HostMemory::try_pin_mirror(Driver backend, const void* mirror, std::size_t size_bytes) {
  const std::span tract = tract_around(bytes_at(mirror));
  const auto offset = static_cast<std::size_t>(bytes_at(mirror) - tract.data());
  std::byte* next = tract.data() + slab_border_before(offset);
  const std::byte* end = tract.data() + std::min(slab_border_after(offset + size_bytes), tract.size());

  const std::lock_guard lock(mutex_);
  auto slab = pins_.upper_bound(next);
  if (slab != pins_.begin() && std::prev(slab)->first + std::prev(slab)->second.size_bytes > next) --slab;
  for (; slab != pins_.end() && slab->first < end; ++slab) {
    if (next < slab->first) add_slab(backend, next, slab->first);
    static_cast<void>(extend(*slab, backend));  // What cannot be pinned is staged.
    next = tract.data() + (slab->first - tract.data()) + slab->second.size_bytes;
  }
  if (next < end) add_slab(backend, next, end);
}

void HostMemory::add_slab(Driver backend, std::byte* begin, const std::byte* end) {
  const auto size_bytes = static_cast<std::size_t>(end - begin);
  backend.place_near(begin, size_bytes);
  const auto slab = pins_.emplace(begin, Pin{size_bytes, false, std::pmr::vector<Driver>(&lifeline_)}).first;
  static_cast<void>(extend(*slab, backend));
  if (slab->second.through.empty()) {
    pins_.erase(slab);
  } else {
    slab_bytes_ += size_bytes;
  }
}

// Pages that are still pinned must stay, or a device would go on using the old ones.
void HostMemory::give_back(std::span<std::byte> unused) {
  const std::span tract = tract_around(unused.data());
  const auto offset_of = [&](const std::byte* address) {
    return static_cast<std::size_t>(address - tract.data());
  };
  const std::byte* const end = unused.data() + unused.size();
  std::size_t first = slab_border_after(offset_of(unused.data()));
  std::size_t last = slab_border_before(offset_of(end));

  const std::lock_guard lock(mutex_);
  auto slab = pins_.lower_bound(unused.data());
  if (slab != pins_.begin() && std::prev(slab)->first >= tract.data()) {
    first = std::max(first, offset_of(std::prev(slab)->first) + std::prev(slab)->second.size_bytes);
  }
  while (slab != pins_.end() && slab->first + slab->second.size_bytes <= end) undo(slab++);
  if (slab != pins_.end() && slab->first < end) last = std::min(last, offset_of(slab->first));

  if (unused.size() < tract.size()) {
    if (first < last) discard_pages(tract.data() + first, last - first);
    return;
  }
  if (const std::lock_guard tracts_lock(tracts_mutex_); tracts_.erase(tract.data()) > 0) {
    unmap_pages(tract.data(), tract.size());
  }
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
  if (!holds_bytes) {
    backing_ = Backing::on_touch;
    disk_traffic_.is_only_counted = true;
  }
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
    return over_pin_budget(charge, pinned_bytes_, pin_budget_bytes_);
  }
  if (Status outcome = backend.pin(host, entry.size_bytes); !outcome) return outcome;
  entry.through.push_back(backend);
  pinned_bytes_ += charge;
  return {};
}

void HostMemory::undo(Pins::iterator pin) {
  for (const Driver backend : pin->second.through) backend.unpin(pin->first);
  if (!pin->second.through.empty()) pinned_bytes_ -= pin->second.size_bytes;
  if (!pin->second.is_region) slab_bytes_ -= pin->second.size_bytes;
  pins_.erase(pin);
}

}  // namespace sluice::detail

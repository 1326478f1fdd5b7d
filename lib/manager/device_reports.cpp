// What a device says about itself: its usage, why a request cannot go on, and whether its books are in order.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "coherence/registry.hpp"
#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {

Counters Device::current_counters() {
  waiters.count_starvation();
  return counters;
}

Usage Device::usage() {
  const bool has_pool = pool.base() != nullptr;
  std::vector<std::size_t> tenant_bytes(core().options().tenants.size());
  for (std::size_t tenant = 0; tenant < tenant_bytes.size(); ++tenant) {
    tenant_bytes[tenant] = residency.tenant_bytes(tenant);
  }
  return {.capacity_bytes = pool.size_bytes(),
          .in_use_bytes = residency.bytes(Shelf::in_use),
          .writing_back_bytes = residency.bytes(Shelf::writing_back),
          .owned_bytes = residency.bytes(Shelf::owned),
          .clean_bytes = residency.bytes(Shelf::clean),
          .free_bytes = has_pool ? arena.free_bytes() : pool.size_bytes(),
          .largest_hole_bytes = has_pool ? arena.longest_free_run() : pool.size_bytes(),
          .parked_requests = waiters.queue().size(),
          .has_pool = has_pool,
          .tenant_bytes = std::move(tenant_bytes)};
}

Shortage Device::shortage(const Request& request) {
  const Usage now = usage();
  Shortage shortage{request.room_bytes, now.capacity_bytes, now.free_bytes, now.largest_hole_bytes};
  for (const Request& other : live_) {
    if (other.stage != Request::Stage::granted || other.room_bytes == 0) continue;
    Holder& holder = shortage.holders.emplace_back(Holder{other.name, {}, other.room_bytes});
    for (const FlowState& flow : other.flows) holder.data.emplace_back(flow.datum->name());
  }
  return shortage;
}

bool Device::has_work_in_flight() const noexcept {
  return !in_flight.empty() || running_tasks_ > 0 || pool.is_swapping() || waiters.needs_sweep();
}

std::string Device::where_it_waits(const Request& request) const {
  if (request.kind > Request::Kind::prefetch) return "on " + name_;
  if (request.room_bytes > pool.size_bytes()) return fmt::format("on {}, whose pool is under a limit", name_);
  if (tenancy.may_admit(request)) return "on " + name_;
  return fmt::format("on {}, where the grants of tenant '{}' fill its quota", name_,
                     core().options().tenants[request.tenant].name);
}

std::optional<Error> Device::stall_report() {
  const auto is_parked = [](const Request& each) { return each.stage == Request::Stage::parked; };
  const auto resize = std::ranges::find_if(live_, is_parked);
  if (resize == live_.end()) return std::nullopt;
  const Request& first = waiters.queue().empty() ? *resize : *waiters.queue().begin();
  return shortage_error(Code::stalled, first.name, "is stalled " + where_it_waits(first), shortage(first));
}

Error Device::timeout_error(const Request& request) {
  if (request.stage != Request::Stage::parked) return Manager::timeout_error(request);
  return shortage_error(Code::timed_out, request.name,
                        "timed out waiting for room " + where_it_waits(request), shortage(request));
}

SLUICE_RARE Error Device::too_large_error(const Request& request) const {
  const std::size_t free_bytes = pool.base() ? arena.free_bytes() : pool.size_bytes();
  const std::string where = tenancy.is_shared()
                                ? fmt::format("the quota of tenant '{}' on {}",
                                              core().options().tenants[request.tenant].name, name_)
                                : "on " + name_;
  return shortage_error(Code::too_large, request.name, "cannot fit " + where,
                        {request.room_bytes, tenancy.largest_task_bytes(request.tenant), free_bytes});
}

void Device::audit_copy(Copy& copy, Shelf shelf, std::vector<std::string>& faults) {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back(fmt::format("the copy of {} on {} {}", describe(*copy.datum), name_, fault));
  };
  const bool idle = copy.pins == 0 && !copy.writing_back;
  expect(copy.shelf == shelf && Residency::shelf_for(copy) == shelf, "is on the wrong list");
  expect(copy.held_pins <= copy.pins, "has more held pins than pins");
  expect(!idle || copy.uses.empty(), "is in flight but not pinned");
  expect(!idle || copy.is_home || copy.standing != Standing::stale, "is stale but was not dropped");
  expect(!copy.claimed || copy.held_pins == 0, "is claimed although the caller holds it");
  expect(!waiters.claimants().empty() || (!copy.claimed && copy.kept == 0), "is claimed or kept by nobody");
  copy.datum->audit(faults);
}

void Device::audit(std::vector<std::string>& faults) {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back(fmt::format("{}: {}", name_, fault));
  };
  arena.audit(faults);
  std::size_t listed = 0;
  std::size_t occupied_bytes = 0;
  std::size_t held_bytes = 0;
  std::array<std::size_t, most_tenants> tenant_bytes = {};
  for (std::size_t index = 0; index < Residency::shelves; ++index) {
    const auto shelf = static_cast<Shelf>(index);
    std::size_t bytes = 0;
    for (Copy* copy : residency.all(shelf)) {
      audit_copy(*copy, shelf, faults);
      bytes += copy->size_bytes;
      tenant_bytes[copy->tenant] += copy->size_bytes;
      held_bytes += copy->held_pins > 0 ? copy->size_bytes : 0;
      listed += copy->in_pool() ? 1 : 0;
    }
    const auto has_hint = [](const Copy& copy) { return copy.hint != nullptr; };
    expect(std::ranges::all_of(residency.list(shelf, true), has_hint) &&
               std::ranges::none_of(residency.list(shelf, false), has_hint),
           "a copy is listed against its hint");
    expect(bytes == residency.bytes(shelf), "a list's bytes are miscounted");
    occupied_bytes += bytes;
  }
  for (std::size_t tenant = 0; tenant < most_tenants; ++tenant) {
    expect(tenant_bytes[tenant] == residency.tenant_bytes(tenant), "a tenant's bytes are miscounted");
  }
  expect(listed == arena.occupants(), "a copy is on no list");
  expect(held_bytes == residency.held_bytes(), "the held bytes are miscounted");
  expect(occupied_bytes + arena.free_bytes() == arena.capacity_bytes(), "the accounts do not add up");
  expect(!live_.empty() || !in_flight.empty() ||
             residency.bytes(Shelf::in_use) + residency.bytes(Shelf::writing_back) == 0,
         "memory is in use by nothing");
}

}  // namespace sluice::detail

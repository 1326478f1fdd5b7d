#include "cache/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "coherence/registry.hpp"

namespace sluice::detail {
namespace {

void audit_copy(Copy& copy, Shelf shelf, bool any_reservation, std::string_view device_name,
                std::vector<std::string>& faults) {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) {
      faults.push_back(fmt::format("the copy of {} on {} {}", describe(*copy.datum), device_name, fault));
    }
  };
  const bool idle = copy.anchors == 0 && !copy.writing_back;
  expect(copy.shelf == shelf && Residency::shelf_for(copy) == shelf, "is on the wrong list");
  expect(copy.holds <= copy.anchors, "has more holds than anchors");
  expect(!idle || copy.uses.empty(), "is in flight but not anchored");
  expect(!idle || copy.is_home || copy.standing != Standing::stale, "is stale but was not dropped");
  expect(!copy.earmarked || copy.holds == 0, "is earmarked although the caller holds it");
  expect(any_reservation || (!copy.earmarked && copy.kept == 0), "is earmarked or kept by nobody");
  copy.datum->audit(faults);
}

}  // namespace

void Cache::audit(std::string_view device_name, std::vector<std::string>& faults) {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back(fmt::format("{}: {}", device_name, fault));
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
      audit_copy(*copy, shelf, !ledger.in_force().empty(), device_name, faults);
      expect(!copy->in_pool() || copy->zone == arena.zones().of(*copy), "a copy has the wrong zone");
      bytes += copy->size_bytes;
      tenant_bytes[copy->tenant] += copy->size_bytes;
      held_bytes += copy->holds > 0 ? copy->size_bytes : 0;
      listed += copy->in_pool() ? 1 : 0;
    }
    expect(bytes == residency.bytes(shelf), "a list's bytes are miscounted");
    occupied_bytes += bytes;
  }
  residency.for_each_list([&](const Residency::Copies& list) {
    expect(std::ranges::all_of(list, [&](const Copy& copy) { return &residency.list_for(copy) == &list; }),
           "a copy is listed against its hint, its tenant or its zone");
  });
  for (std::size_t tenant = 0; tenant < most_tenants; ++tenant) {
    expect(tenant_bytes[tenant] == residency.tenant_bytes(tenant), "a tenant's bytes are miscounted");
  }
  expect(listed == arena.occupants(), "a copy is on no list");
  expect(held_bytes == residency.held_bytes(), "the held bytes are miscounted");
  expect(occupied_bytes + arena.free_bytes() == arena.capacity_bytes(), "the accounts do not add up");
}

}  // namespace sluice::detail

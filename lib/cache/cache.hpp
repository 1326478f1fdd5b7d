#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/reserver.hpp"

namespace sluice::detail {

// What stays in one pool, and where. It deals in offsets and sizes, and knows no requests or back ends. Each
// part uses only those above it.
struct Cache {
  Cache(DeviceId device, std::span<const Tenant> tenants, Eviction eviction, Counters& counters,
        Agenda& agenda, Lifeline& lifeline)
      : arena(lifeline),
        ledger(arena, agenda, lifeline),
        guesser(arena, eviction == Eviction::adaptive && tenants.empty()),
        residency(device, tenants.size(), arena, ledger, guesser, agenda, lifeline),
        policy(residency),
        tenancy(tenants, arena, ledger, residency, lifeline),
        reserver(arena, ledger, guesser, residency, tenancy, counters, agenda, lifeline) {}

  // Keeps the copies, which must all lie within the new capacity. No reservation may be in force.
  void resize(std::size_t capacity_bytes) {
    residency.clearings().drop();
    guesser.sleep();
    arena.resize(capacity_bytes, tenancy.divide(capacity_bytes));
    if (tenancy.is_shared()) residency.for_each([&](Copy& copy) { residency.rezone(copy); });
  }

  // What could be had if the caller released nothing.
  [[nodiscard]] std::size_t unheld_bytes() const noexcept {
    return arena.capacity_bytes() - residency.held_bytes();
  }

  // Appends what is wrong with its books, and with the data that it has copies of.
  void audit(std::string_view device_name, std::vector<std::string>& faults);

  Arena arena;
  Ledger ledger;
  Guesser guesser;
  Residency residency;
  Policy policy;
  Tenancy tenancy;
  Reserver reserver;
};

}  // namespace sluice::detail

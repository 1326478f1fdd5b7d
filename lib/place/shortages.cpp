#include "place/shortages.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "request/errors.hpp"

namespace sluice::detail {

Usage Shortages::usage() const {
  const Cache& cache = ground_.cache;
  const PoolMemory& pool = ground_.pool;
  const bool has_pool = pool.base() != nullptr;
  std::vector<std::size_t> tenant_bytes(cache.tenancy.tenants().size());
  for (std::size_t tenant = 0; tenant < tenant_bytes.size(); ++tenant) {
    tenant_bytes[tenant] = cache.residency.tenant_bytes(tenant);
  }
  return {.capacity_bytes = pool.size_bytes(),
          .in_use_bytes = cache.residency.bytes(Shelf::in_use),
          .writing_back_bytes = cache.residency.bytes(Shelf::writing_back),
          .owned_bytes = cache.residency.bytes(Shelf::owned),
          .clean_bytes = cache.residency.bytes(Shelf::clean),
          .free_bytes = has_pool ? cache.arena.free_bytes() : pool.size_bytes(),
          .largest_hole_bytes = has_pool ? cache.arena.longest_free_run() : pool.size_bytes(),
          .has_pool = has_pool,
          .tenant_bytes = std::move(tenant_bytes)};
}

SLUICE_RARE Status Shortages::too_large_error(const Request& request) const {
  return failure(Code::too_large, [&] {
    const Tenancy& tenancy = ground_.cache.tenancy;
    const std::size_t free_bytes =
        ground_.pool.base() ? ground_.cache.arena.free_bytes() : ground_.pool.size_bytes();
    const std::string where = tenancy.is_shared()
                                  ? fmt::format("the quota of tenant '{}' on {}",
                                                tenancy.tenants()[request.tenant].name, ground_.device_name)
                                  : "on " + ground_.device_name;
    return shortage_error(Code::too_large, request.name, "cannot fit " + where,
                          {request.room_bytes, largest_task_bytes(request.tenant), free_bytes});
  });
}

Status Shortages::waiting_error(Code code, const Request& parked, std::string_view predicate) const {
  return failure(code, [&] {
    const Usage now = usage();
    const std::size_t needed_bytes = parked.is_command() ? parked.change.size_bytes : parked.room_bytes;
    Shortage shortage{needed_bytes, now.capacity_bytes, now.free_bytes, now.largest_hole_bytes};
    shortage.holders = roll_.holders();
    return shortage_error(code, parked.name, fmt::format("{} {}", predicate, where_it_waits(parked)),
                          std::move(shortage));
  });
}

std::string Shortages::where_it_waits(const Request& parked) const {
  const Tenancy& tenancy = ground_.cache.tenancy;
  std::string on_device = "on " + ground_.device_name;
  if (parked.is_command()) return on_device;
  if (parked.room_bytes > ground_.pool.size_bytes()) return on_device + ", whose pool is under a limit";
  if (tenancy.may_admit(parked.parking.reservation)) return on_device;
  return fmt::format("{}, where the grants of tenant '{}' fill its quota", on_device,
                     tenancy.tenants()[parked.tenant].name);
}

}  // namespace sluice::detail

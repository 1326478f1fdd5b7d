#include "sluice/share/admission.hpp"

#include <cmath>
#include <filesystem>

#include "share/saturating.hpp"
#include "share/system.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace {

using detail::in_mebibytes;

Error shortage(Code code, const std::string& where, std::size_t needed_bytes, std::size_t free_bytes,
               const std::string& advice) {
  return {code,
          fmt::format("the job needs {} on {}, which has {} free: {}", in_mebibytes(needed_bytes), where,
                      in_mebibytes(free_bytes), advice),
          {.shortage = {.needed_bytes = needed_bytes, .free_bytes = free_bytes}}};
}

std::size_t scratch_room_bytes(const Demand& demand) {
  return Demand{.scratch_bytes = demand.scratch_bytes}.device_bytes();
}

// A pool that is a share of what is free needs more than its own size to be free.
std::size_t least_free_bytes(const Demand& demand) {
  const DeviceOptions& device = demand.device;
  const bool is_share = !device.capacity_bytes && device.free_share > 0;
  if (!is_share) return demand.device_bytes();
  const auto kept_bytes = static_cast<double>(
      detail::sum({device.least_capacity_bytes, device.margin_bytes, scratch_room_bytes(demand)}));
  return std::max(demand.device_bytes(),
                  static_cast<std::size_t>(std::min(std::ceil(kept_bytes / device.free_share), 0x1p63)));
}

std::string device_advice(const Demand& demand, std::size_t free_bytes) {
  const std::size_t for_pool = detail::minus(free_bytes, scratch_room_bytes(demand)) / (2 * MiB) * (2 * MiB);
  if (demand.device.capacity_bytes &&
      for_pool >= std::max<std::size_t>(demand.device.least_capacity_bytes, 1)) {
    return "lower the capacity to " + in_mebibytes(for_pool);
  }
  return demand.scratch_bytes > 0 ? "lower the scratch, or the size of the largest task"
                                  : "lower the size of the largest task, or wait for memory";
}

std::string host_advice(const Demand& demand) {
  return fmt::format("lower the data ({}), the temporaries ({}) or the staging buffers ({} each)",
                     in_mebibytes(demand.home_bytes),
                     in_mebibytes(detail::sum({demand.mirror_bytes, demand.file_mirror_bytes})),
                     in_mebibytes(demand.device.staging_bytes));
}

Status check_capacity(const DeviceOptions& device) {
  if (device.capacity_bytes.value_or(SIZE_MAX) >= device.least_capacity_bytes) return {};
  return Error(
      Code::too_large,
      fmt::format("the largest task needs {}, and the capacity leaves {} free: raise the capacity, or lower "
                  "that task's data",
                  in_mebibytes(device.least_capacity_bytes), in_mebibytes(*device.capacity_bytes)),
      {.shortage = {.needed_bytes = device.least_capacity_bytes, .capacity_bytes = *device.capacity_bytes}});
}

}  // namespace

Supply host_supply() {
  const std::optional<detail::HostMemory> host = detail::host_memory("/");
  return {.host_bytes = host ? std::optional(host->available_bytes) : std::nullopt};
}

std::optional<std::size_t> free_bytes_in(const std::string& folder) {
  std::error_code failure;
  const std::filesystem::space_info space = std::filesystem::space(folder, failure);
  return failure ? std::nullopt : std::optional(space.available);
}

Supply supply_of(const Card& card) {
  Supply supply = host_supply();
  if (card.source != Source::none) supply.device_bytes = card.free_bytes;
  supply.is_one_memory = card.source == Source::system;
  if (supply.is_one_memory) supply.host_bytes = card.free_bytes;
  supply.description = fmt::format("{}, by the {} figure", detail::describe(card), to_string(card.source));
  if (!supply.is_one_memory) supply.holders = describe_holders(card);
  return supply;
}

Status check(const Demand& demand, const Supply& supply) {
  if (Status fits = check_capacity(demand.device); !fits) return fits;
  if (supply.device_bytes && least_free_bytes(demand) > *supply.device_bytes) {
    return shortage(Code::out_of_device_memory, supply.description, least_free_bytes(demand),
                    *supply.device_bytes,
                    device_advice(demand, *supply.device_bytes) +
                        (supply.holders.empty() ? "" : " (" + supply.holders + ")"));
  }
  if (demand.spill_bytes > supply.spill_bytes.value_or(SIZE_MAX)) {
    return shortage(Code::disk_full, "the disk", demand.spill_bytes, *supply.spill_bytes,
                    "choose another spill_folder, or raise mirror_budget_bytes");
  }
  const std::size_t pools_bytes =
      supply.is_one_memory ? detail::product(demand.device_bytes(), demand.devices) : 0;
  const std::size_t needed_bytes = detail::sum({demand.host_bytes(), pools_bytes});
  if (needed_bytes <= supply.host_bytes.value_or(SIZE_MAX)) return {};
  if (!supply.is_one_memory) {
    return shortage(Code::out_of_host_memory, "the host", needed_bytes, *supply.host_bytes,
                    host_advice(demand));
  }
  return shortage(
      Code::out_of_host_memory, "the memory that the host shares with " + supply.description, needed_bytes,
      *supply.host_bytes,
      fmt::format("lower the capacity ({} in all), or {}", in_mebibytes(pools_bytes), host_advice(demand)));
}

// A refused pool takes the back end with it, so the scratch comes second, and the margin keeps its room.
Admission admit(Context& context, std::unique_ptr<Backend> backend, const Demand& demand,
                const Supply& supply) {
  Demand now = demand;
  DeviceOptions options = demand.device;
  if (options.allocate_at_first_use) {
    check_capacity(options).check();
    now.device = {.capacity_bytes = 0, .staging_bytes = options.staging_bytes};
  } else {
    options.margin_bytes = detail::sum({options.margin_bytes, scratch_room_bytes(demand)});
  }
  check(now, supply).check();
  const Place device = context.add_device(std::move(backend), options);
  if (demand.scratch_bytes == 0) return {device, nullptr};

  Backend& owner = context.backend(device);
  Result<void*> scratch = owner.allocate(demand.scratch_bytes);
  if (!scratch) {
    context.set_capacity_blocking(device, 0).check();
    const std::size_t free_bytes = owner.available_bytes();
    throw shortage(scratch.error().code(), supply.description, demand.device_bytes(), free_bytes,
                   device_advice(demand, free_bytes));
  }
  return {device, {*scratch, [&owner, size_bytes = demand.scratch_bytes](void* memory) {
                     owner.deallocate(memory, size_bytes);
                   }}};
}

}  // namespace sluice::share

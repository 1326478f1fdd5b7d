#include "graph/places.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::graph::detail {

Result<std::optional<Place>> required_place_of(const TaskNeeds& task,
                                               std::span<const std::size_t> capacities) {
  const std::optional<Place> host = Place{};
  const bool to_host = task.place ? task.place->is_host() : !task.has_device_body || capacities.empty();
  if (to_host && !task.has_host_body) return Error(Code::invalid_argument, "has no body that it can run");
  if (to_host) return host;
  if (!task.has_device_body) {
    return Error(Code::invalid_argument, "is bound to a device, but has no device body");
  }
  if (task.place && task.place->index() >= capacities.size()) {
    return Error(Code::invalid_argument,
                 fmt::format("is bound to device {}, but the last device is {}", task.place->index(),
                             static_cast<std::ptrdiff_t>(capacities.size()) - 1));
  }
  const auto [smallest, largest] = std::minmax_element(capacities.begin(), capacities.end());
  if (!task.place && task.room_bytes <= *smallest) return std::optional<Place>();
  const Place device =
      task.place.value_or(Place::device(static_cast<std::uint32_t>(largest - capacities.begin())));
  const std::size_t capacity_bytes = capacities[device.index()];
  if (task.room_bytes <= capacity_bytes) return std::optional(device);
  if (!task.place && task.has_host_body) return host;
  return Error(
      Code::too_large,
      fmt::format("cannot fit: it needs {} bytes, and {} are available", task.room_bytes, capacity_bytes),
      {.shortage = {.needed_bytes = task.room_bytes, .capacity_bytes = capacity_bytes}});
}

}  // namespace sluice::graph::detail

// Where a task can run.
#pragma once

#include <optional>
#include <span>

#include "sluice/error.hpp"
#include "sluice/place.hpp"

namespace sluice::graph::detail {

struct TaskNeeds {
  bool has_device_body = false;
  bool has_host_body = false;
  std::optional<Place> place;
  std::size_t room_bytes = 0;
};

// The one place that will do, or nothing if any device will. An error's message lacks its subject, the task.
Result<std::optional<Place>> required_place_of(const TaskNeeds& task,
                                               std::span<const std::size_t> capacities);

}  // namespace sluice::graph::detail

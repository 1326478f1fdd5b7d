// The most memory that a trace takes, worked out with no device.
#pragma once

#include <optional>

#include "common/json_text.hpp"
#include "replay/trace.hpp"

namespace sluice::doctor {

struct Estimate {
  std::size_t least_pool_bytes = 0;
  std::size_t peak_data_bytes = 0;  // Alive at once, in the trace's order.
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  std::size_t home_bytes = 0;
  std::size_t mirror_bytes = 0;
};

// With no capacity, the pool is one that holds the peak. Throws Error if the capacity is too small.
Estimate estimate_of(const tools::Trace& trace, std::optional<std::size_t> capacity_bytes,
                     std::size_t devices);

std::string estimate_table(const Estimate& estimate);
tools::Json estimate_json(const Estimate& estimate);

}  // namespace sluice::doctor

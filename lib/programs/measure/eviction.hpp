// How fast real bytes move when every task evicts, beside the bare copies that it takes at the least.
#pragma once

#include <cstddef>
#include <functional>

#include "common/hardware.hpp"

namespace sluice::tools {

struct EvictionSettings {
  static constexpr std::size_t mixed_sizes = 0;

  Kind backend = Kind::host;
  std::size_t tile_bytes = mixed_sizes;
  bool dirty = false;
  bool pageable = false;                     // The homes are staged. The bare copies are still pinned.
  std::size_t least_pool_bytes = 128 * MiB;  // Larger than the processor's caches.
};

struct EvictionRates {
  double bytes_per_second;
  double raw_bytes_per_second;
};

// Makes passes over the data until `again`, which is told the seconds of each, says no. Throws Error.
EvictionRates measure_eviction(const EvictionSettings& settings, const std::function<bool(double)>& again);

}  // namespace sluice::tools

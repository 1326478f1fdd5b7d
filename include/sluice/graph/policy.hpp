/// @file
/// How much planning is done, for a graph or a sequence.
#pragma once

#include <cstdint>

#include "sluice/standard.hpp"

namespace sluice::graph {

/// How much the compiler does.
enum class Policy : std::uint8_t {
  lru,       ///< Program order, with no hints or commands, and plain LRU.
  hints,     ///< Program order, with them.
  reorder,   ///< The compiler's order, with them.
  adaptive,  ///< Program order with neither, and the devices' own Eviction.
};

}  // namespace sluice::graph

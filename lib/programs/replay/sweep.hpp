// What a trace would move with more or less memory, and with or without hints.
#pragma once

#include <array>
#include <vector>

#include "replay/replay.hpp"

namespace sluice::tools {

struct SweepPoint {
  std::size_t capacity_bytes = 0;
  std::array<std::uint64_t, 3> moved_bytes = {};  // By graph::Policy.
};

// Runs on the simulator, from room for the largest task up to room for everything. Throws Error.
std::vector<SweepPoint> sweep(Trace& trace, ReplaySettings settings);

}  // namespace sluice::tools

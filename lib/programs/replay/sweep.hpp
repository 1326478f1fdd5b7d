// What a trace would move, and how long it would take, with more or less memory, and with or without hints.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "replay/replay.hpp"

namespace sluice::tools {

inline constexpr std::array<std::pair<graph::Policy, const char*>, 4> swept_policies = {
    {{graph::Policy::lru, "lru"},
     {graph::Policy::adaptive, "adaptive"},
     {graph::Policy::hints, "hints"},
     {graph::Policy::reorder, "reorder"}}};

struct SweepPoint {
  std::size_t capacity_bytes = 0;
  // These are in the order of `swept_policies`.
  std::array<std::uint64_t, swept_policies.size()> moved_bytes = {};
  std::array<double, swept_policies.size()> seconds = {};
};

// Runs on the simulator, from room for the largest task up to room for everything. Throws Error.
std::vector<SweepPoint> sweep(Trace& trace, ReplaySettings settings);

}  // namespace sluice::tools

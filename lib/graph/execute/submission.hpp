#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "sluice/graph.hpp"

namespace sluice::graph::detail {

struct Fetch {
  Data data = {};
  Position next_use = 0;
};

// What to ask the context for, for one job.
struct Submission {
  std::vector<Flow> flows;
  RequestOptions options;
  std::chrono::nanoseconds cost = {};
  std::vector<Fetch> reminders;   // New next uses, given first, for copies that are on its device.
  std::vector<Fetch> prefetches;  // To follow it.
};

// A plan's position, on a device that had reached `first` when the plan began.
constexpr Position counted_from(Position first, Position position) noexcept {
  return position + std::min(first, never - position);
}

inline Flow with_next_use(Flow flow, const PlannedFlow& planned, Position first) noexcept {
  return planned.next_use ? flow.next_use(counted_from(first, *planned.next_use)) : flow;
}

}  // namespace sluice::graph::detail

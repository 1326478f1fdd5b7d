#pragma once

#include <cstdint>
#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// A plan, checked again against what its tasks and devices can really do now.
struct Routing {
  std::vector<Place> places;     // By step.
  Rows<std::uint8_t> push_outs;  // By step and flow.
  std::vector<DataId> results;   // The data that must be brought home at the end.
};

// Throws Error if a step has nowhere to run.
Routing route(const Context& context, const Graph& graph, const Plan& plan, bool leaves_results);

}  // namespace sluice::graph::detail

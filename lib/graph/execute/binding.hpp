#pragma once

#include <span>
#include <vector>

#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// A handle for each datum of the graph: the caller's, or a new temporary or part. Throws Error if the
// caller's do not match the graph.
std::vector<Data> bind(Context& context, const Graph& graph, std::span<const Data> given);

}  // namespace sluice::graph::detail

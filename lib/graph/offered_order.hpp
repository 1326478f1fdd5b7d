#pragma once

#include <span>

#include "graph/order/permutation.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// Throws unless `order` has each task once, after all that it depends on. The graph must be a valid one.
Order checked_order(const Graph& graph, std::span<const TaskId> order);

}  // namespace sluice::graph::detail

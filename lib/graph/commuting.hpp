// Choosing the order of commuting updates.
#pragma once

#include <optional>

#include "graph/order/permutation.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {

// A valid order of the graph's tasks that suits memory, or nothing if no update commutes or no order could
// gain. It is the search's order for the same graph with reads in their place, which need the same bytes and
// are as free among themselves. The graph must be a valid one.
std::optional<Order> commuting_order(const Graph& graph, const Machine& machine, Extent extent);

// Whether `rival` is expected to be quicker than `plan`, or about as quick and to move fewer bytes.
bool is_better(const Graph& graph, const Plan& rival, const Plan& plan) noexcept;

}  // namespace sluice::graph::detail

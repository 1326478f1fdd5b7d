// The search knows only reads, writes and updates. So a graph that commutes or adds is *lowered* to one that
// does not, with its tasks in some valid order, and that one's plan is raised again.
//
// Commuting updates become a chain, in that order. Adds become reads, since each place has bytes of its own
// and none waits for another. The access after them becomes an update, since it makes the sum.
#pragma once

#include "graph/order/permutation.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {

bool needs_lowering(const Graph& graph) noexcept;
// Task `index` of the result is task `order[index]`, with bodies that do nothing. Throws TaskError.
Graph lowered(const Graph& graph, const Order& order, Extent extent);
// `plan` is one of lowered(graph, order).
Plan raised(Plan plan, const Graph& graph, const Order& order);

inline void empty_body(const Launch& /*on*/) {}
// The task with no accesses, and with bodies that do nothing.
Task outline_of(const Task& task);

}  // namespace sluice::graph::detail

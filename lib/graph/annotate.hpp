#pragma once

#include "graph/cache_model.hpp"

namespace sluice::graph::detail {

// Writes a schedule out as a plan. With a `reserve`, copies that the model evicts are marked as never used
// again, so that they go oldest first and their room is free by the time that it is wanted; and loads are
// prefetched.
Plan annotate(const Graph& graph, const Program& program, const Schedule& schedule, Policy policy,
              double reserve);

}  // namespace sluice::graph::detail

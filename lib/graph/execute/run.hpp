#pragma once

#include <functional>
#include <span>

#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// Runs in place of a task's own body.
using StandIn = std::function<void(const Task&, const Launch&)>;

// As run(), for a plan and data that have been checked.
Status execute(Context& context, const Graph& graph, const Plan& plan, std::span<const Data> data,
               const RunOptions& options, const StandIn& stand_in = {});

}  // namespace sluice::graph::detail

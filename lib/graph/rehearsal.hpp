#pragma once

#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// A plan that repeats has settled by its third run.
constexpr std::size_t runs_in_rehearsal(bool repeats) noexcept { return repeats ? 3 : 1; }

// A larger graph would take seconds, and a second plan's memory.
constexpr bool is_rehearsable(std::size_t tasks, bool repeats) noexcept {
  return tasks * runs_in_rehearsal(repeats) < 200'000;
}

// Runs a plan through the real library on simulated devices that hold no bytes, and puts what that took in
// its prediction. Returns false, and leaves the plan alone, if it cannot be done: there may be too little
// address space, or the caller may be a callback.
bool rehearse(const Graph& graph, const Machine& machine, Plan& plan);

}  // namespace sluice::graph::detail

#pragma once

#include <vector>

#include "graph/chains.hpp"

namespace sluice::graph::detail {

// Where a chain runs, and in which of that place's sets.
struct Seat {
  Index place = none;
  Index set = 0;
};

// What a task is taken to cost, which is never nothing.
inline double work_seconds(const Program& program, Index task) noexcept {
  constexpr double least_seconds = 2e-6;
  return std::max(program.seconds[task], least_seconds);
}

// Puts the tasks in order: each place runs its sets in turn, one step of every chain at a time. A device
// takes its tasks in order, so one that has to wait for another place must not stand before those that need
// not. A rough clock finds such waits, and fills them with later steps or with the start of the next set.
Schedule order_tasks(const Program& program, const Chains& chains, const std::vector<Seat>& seats);

}  // namespace sluice::graph::detail

#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// The same schedule, but it begins with the tasks that can run on what their devices hold at the start. A
// loop that nearly fits then reloads only what is missing.
Schedule residents_first(const Program& program, Schedule schedule);

}  // namespace sluice::graph::detail

#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// A device takes its tasks in order, so one that has to wait for another place must not stand before those
// that need not. A rough clock finds such waits, and fills each with the ready task that `wish` has first.
Schedule interleave(const Program& program, Schedule wish);

}  // namespace sluice::graph::detail

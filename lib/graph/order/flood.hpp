#pragma once

#include "graph/order/part.hpp"

namespace sluice::graph::detail {

// Finds the structure of a program whose order tells nothing. Lives are opened breadth first from the task
// `seed`, and a task's turn comes once all its major lives are open. The result may not be valid.
Order flood(const Part& part, Index seed);

}  // namespace sluice::graph::detail

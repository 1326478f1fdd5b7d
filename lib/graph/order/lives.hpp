#pragma once

#include "graph/order/part.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {

// The whole program as a part. Host tasks keep their dependencies, and touch nothing.
Part part_of(const Program& program);

// Takes out the lives that are too small to matter, which would only lead the sweeps astray. Their
// dependencies stay. Returns the room to set aside for them.
Bytes drop_crumbs(Part& part, Bytes capacity);

}  // namespace sluice::graph::detail

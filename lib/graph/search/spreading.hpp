#pragma once

#include "graph/search/field.hpp"

namespace sluice::graph::detail {

// As propose(), for several devices.
void propose_spreads(const Program& program, Budget& budget, Field& field);

}  // namespace sluice::graph::detail

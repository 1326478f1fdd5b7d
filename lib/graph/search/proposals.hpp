// The schedules that the compiler considers, most promising first and for as long as more could pay.
#pragma once

#include "graph/order/permutation.hpp"
#include "graph/search/field.hpp"

namespace sluice::graph::detail {

// That order as it is, with the tasks shared out among the devices.
Schedule schedule_in(const Program& program, Order order);

// Enters schedules of the compiler's own in `field`.
void propose(const Program& program, Budget& budget, Field& field);

}  // namespace sluice::graph::detail

#pragma once

#include "graph/cache_model.hpp"

namespace sluice::graph::detail {

// How long a schedule takes with the copies of a forecast that was made with hints. Each device runs one
// body, one upload and one download at a time. A value is stored as soon as it is written, and loaded as soon
// as there is room.
double modelled_seconds(const Program& program, const Schedule& schedule, const Forecast& forecast);

}  // namespace sluice::graph::detail

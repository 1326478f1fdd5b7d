#pragma once

#include <optional>

#include "sluice/options.hpp"

namespace sluice::graph::detail {

// Runs jobs on at most `count` of oneTBB's workers.
Executor tbb_workers(std::optional<unsigned> count);

}  // namespace sluice::graph::detail

/// @file
/// The whole core. CUDA, the simulator and the graph compiler have headers of their own.
#pragma once

#include "sluice/context.hpp"  // IWYU pragma: export
#include "sluice/host.hpp"     // IWYU pragma: export

// The link between the host and a device, driven with no context.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "sluice/backend.hpp"

namespace sluice::tools {

// Blocks until `event` has passed, and recycles it. Throws Error.
void finish(Backend& backend, const Result<Event>& event);

// The bytes a second, in all, of `count` copies from or to pinned memory on each of `routes` at once. Throws
// Error.
double link_rate(Backend& backend, std::initializer_list<Route> routes, std::size_t copy_bytes,
                 std::size_t count);

}  // namespace sluice::tools

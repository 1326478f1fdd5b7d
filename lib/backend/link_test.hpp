#pragma once

#include "sluice/backend.hpp"

namespace sluice::detail {

// Connects `to` to `from` and returns the link's cost. Drivers can accept peer copies and then deliver wrong
// bytes, so a pattern is sent across first. Blocks.
Result<unsigned> open_link(Backend& from, Backend& to);

}  // namespace sluice::detail

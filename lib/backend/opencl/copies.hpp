#pragma once

#include <span>

#include "backend/opencl/box_copier.hpp"
#include "backend/opencl/memory.hpp"

namespace sluice::detail::opencl {

// These add their commands to `commands`, and stop at the first copy that is refused.
cl_int queue_copies(cl_command_queue queue, Route route, const Memory& memory,
                    std::span<const Transfer> transfers, Commands& commands);
cl_int queue_copies_within(cl_command_queue queue, BoxCopier& copier, std::span<const Transfer> transfers,
                           Commands& commands);

}  // namespace sluice::detail::opencl

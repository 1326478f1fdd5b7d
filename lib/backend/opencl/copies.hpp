#pragma once

#include <span>

#include "backend/opencl/memory.hpp"
#include "backend/opencl/queues.hpp"

namespace sluice::detail::opencl {

// Whose memory each side of a copy is. Null is the host's.
struct Sides {
  const Memory* to;
  const Memory* from;
};

// Queues the copies, and adds their commands to `commands`. It stops at the first that is refused.
cl_int queue_copies(cl_command_queue queue, Sides sides, std::span<const Transfer> transfers,
                    Commands& commands);

}  // namespace sluice::detail::opencl

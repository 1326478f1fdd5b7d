#pragma once

#include <mutex>
#include <span>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

inline bool is_one_run(const Transfer& tile) noexcept {
  return tile.rows == 1 || (tile.to_pitch_bytes == tile.row_bytes && tile.from_pitch_bytes == tile.row_bytes);
}

// Copies rows from a device's memory to its memory in one command, with a kernel that is built at first need.
// clEnqueueCopyBufferRect would do, but it crashes PoCL 3.1 on sub-buffers. Thread-safe.
class BoxCopier {
 public:
  BoxCopier(cl_context context, cl_device_id device) noexcept : context_(context), device_(device) {}

  // Builds the kernel, if any of these need it and it has not been tried. That takes a while.
  void prepare_for(std::span<const Transfer> transfers);
  // Returns whether it is queued. A device may have no compiler.
  bool queue(cl_command_queue queue, const Transfer& box, Commands& commands);

 private:
  cl_context context_;
  cl_device_id device_;
  std::once_flag building_;
  std::mutex mutex_;  // Guards the kernel's arguments.
  Owned<cl_kernel> kernel_;
};

}  // namespace sluice::detail::opencl

#pragma once

#include <mutex>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

// Copies rows from a device's memory to its memory in one command, with a kernel that is built at first need.
// clEnqueueCopyBufferRect would do, but it crashes PoCL 3.1 on sub-buffers. Thread-safe.
class BoxCopier {
 public:
  BoxCopier(cl_context context, cl_device_id device) noexcept : context_(context), device_(device) {}

  // Returns whether it is queued. A device may have no compiler.
  bool queue(cl_command_queue queue, const Transfer& box);

 private:
  void build();

  cl_context context_;
  cl_device_id device_;
  std::mutex mutex_;  // Guards the rest, and the kernel's arguments.
  bool was_built_ = false;
  Owned<cl_kernel> kernel_;
};

}  // namespace sluice::detail::opencl

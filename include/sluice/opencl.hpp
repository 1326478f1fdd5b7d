/// @file
/// The OpenCL back end. Link `sluice::opencl`. A flow's address is shared virtual memory, which a kernel
/// takes through `clSetKernelArgSVMPointer`.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
/// What OpenCL's header would choose, with a warning.
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include "sluice/backend.hpp"
#include "sluice/grant.hpp"

namespace sluice {

/// For opencl_device(). The back end retains the handles that it is given, so the caller may release its own.
struct OpenclDeviceOptions {
  /// How many queues Context::submit() spreads tasks over, unless `queues` are given.
  std::size_t compute_streams = 2;
  /// Whether to copy straight from other pools on the same device and in the same OpenCL context.
  bool peer_access = true;
  /// The caller's context. By default it is that of `queues`, or else a new one.
  cl_context context = nullptr;
  /// The caller's in-order queues, for bodies to run on. Copies get queues of their own.
  std::vector<cl_command_queue> queues = {};
};

/// How many OpenCL devices there are, on all platforms: 0 if there is no driver.
SLUICE_ABI int opencl_device_count() noexcept;

/// One of those devices, where GPUs come first. Throws Error with Code::unavailable if there is no such
/// device, or if it has no shared virtual memory.
SLUICE_ABI std::unique_ptr<Backend> opencl_device(int ordinal, const OpenclDeviceOptions& options = {});
/// The same, for a device that the caller has chosen.
SLUICE_ABI std::unique_ptr<Backend> opencl_device(cl_device_id device,
                                                  const OpenclDeviceOptions& options = {});

/// The OpenCL context to build programs in. It lasts as long as `device`. Throws Error for another kind of
/// back end.
SLUICE_ABI cl_context opencl_context(const Backend& device);

/// The OpenCL queue behind `stream`.
inline cl_command_queue opencl_queue(Stream stream) noexcept {
  return static_cast<cl_command_queue>(stream.handle);
}
/// The queue that a body should put its work on. sluice flushes it when the body returns.
inline cl_command_queue opencl_queue(const Launch& launch) noexcept { return opencl_queue(launch.stream()); }

/// Some bytes of a pool, for a library that takes buffers and not addresses. It may go once the work is
/// queued, and must go before the grant ends.
struct OpenclBuffer {
  /// Releases a buffer.
  struct Release {
    /// Does so.
    void operator()(cl_mem buffer) const noexcept { clReleaseMemObject(buffer); }
  };

  std::unique_ptr<std::remove_pointer_t<cl_mem>, Release> memory;  ///< It shares the pool's storage.
  std::size_t offset_bytes = 0;                                    ///< Where in it the bytes begin.
};

/// A buffer for the bytes at `address`. Throws Error unless they lie in memory that `device` allocated.
SLUICE_ABI OpenclBuffer opencl_buffer(const Backend& device, const void* address, std::size_t size_bytes);
/// The same, on the device that a body runs on.
SLUICE_ABI OpenclBuffer opencl_buffer(const Launch& launch, const void* address, std::size_t size_bytes);

}  // namespace sluice

// Finding a device, and checking it and what the caller brought for it.
#pragma once

#include <string>
#include <vector>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

// Those of every platform, with the GPUs first.
std::vector<cl_device_id> all_devices();

std::string name_of(cl_device_id device);

// The caller's context, or else a new one. Throws Error, which names the device, if it or the options are
// unfit.
Owned<cl_context> context_for(cl_device_id device, const OpenclDeviceOptions& options);

bool is_queue_of(cl_command_queue queue, cl_context context, cl_device_id device) noexcept;

}  // namespace sluice::detail::opencl

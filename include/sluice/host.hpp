/// @file
/// The host back end: a device made of ordinary memory and threads, for machines with no GPU.
#pragma once

#include <cstddef>
#include <memory>

#include "sluice/backend.hpp"
#include "sluice/callback.hpp"

namespace sluice {

/// For host_device().
struct HostDeviceOptions {
  std::size_t compute_streams = 2;  ///< Each is a thread.
  bool peer_access = true;          ///< Whether it copies straight from other host devices.
};

/// A device whose copies and kernels run asynchronously, on threads of its own. Throws Error.
SLUICE_ABI std::unique_ptr<Backend> host_device(const HostDeviceOptions& options = {});

/// Queues `kernel` on a stream of a host or simulated device. A kernel that throws is like one that crashes
/// on a GPU: the device is lost. Throws Error if there is no stream, as in a task that runs on the host
/// itself.
SLUICE_ABI void host_launch(Stream stream, Callback<void()> kernel);

}  // namespace sluice

/// @file
/// The CUDA back end. Link `sluice::cuda`.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "sluice/backend.hpp"
#include "sluice/grant.hpp"

namespace sluice {

/// For cuda_device().
struct CudaDeviceOptions {
  std::size_t compute_streams = 4;  ///< How many streams Context::submit() spreads tasks over.
  bool peer_access = true;  ///< Whether to copy straight from other cards, where a test shows it works.
  /// Whether the pool is in virtual memory, where the card has that. If not, it comes from `cudaMalloc`,
  /// which `cudaIpcGetMemHandle` needs, and each resize replaces it.
  bool resizes_in_place = true;
};

/// How many CUDA devices there are: 0 if there is no driver.
SLUICE_ABI int cuda_device_count() noexcept;

/// The card with this CUDA ordinal. Throws Error with Code::unavailable if there is no such card or no
/// driver.
SLUICE_ABI std::unique_ptr<Backend> cuda_device(int ordinal, const CudaDeviceOptions& options = {});

/// The CUDA stream behind `stream`.
inline cudaStream_t cuda_stream(Stream stream) noexcept { return static_cast<cudaStream_t>(stream.handle); }
/// The stream that a body should launch on. Its device is the current one while the body runs.
inline cudaStream_t cuda_stream(const Launch& launch) noexcept { return cuda_stream(launch.stream()); }

}  // namespace sluice

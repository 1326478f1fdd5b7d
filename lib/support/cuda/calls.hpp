// How to call the CUDA Runtime as a guest in somebody else's program.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <string_view>

#include "sluice/error.hpp"

namespace sluice::detail {

// Judges a call by its own result, and keeps a failure of ours out of the caller's cudaGetLastError().
inline cudaError_t handled(cudaError_t result) noexcept {
  if (result != cudaSuccess && result != cudaErrorNotReady) cudaGetLastError();
  return result;
}

inline bool succeeded(cudaError_t result) noexcept { return handled(result) == cudaSuccess; }

// Errors after which the context runs nothing more, or is already gone.
inline bool is_fatal(cudaError_t error) noexcept {
  switch (static_cast<int>(error)) {
    case cudaErrorCudartUnloading:
    case cudaErrorECCUncorrectable:
    case 226:  // cudaErrorContained, which older toolkits do not name.
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorContextIsDestroyed:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case 721:  // cudaErrorTensorMemoryLeak
    case 810:  // cudaErrorMpsClientTerminated
    case 911:  // cudaErrorExternalDevice
      return true;
    default:
      return false;
  }
}

inline Error cuda_error(Code code, std::string_view call, cudaError_t error) {
  return {code,
          fmt::format("{} failed with {} ({})", call, cudaGetErrorName(error), cudaGetErrorString(error))};
}

// Reporting a loss promises that the device has stopped touching memory. The card must be current.
inline Error lost(std::string_view call, cudaError_t error) {
  handled(cudaDeviceSynchronize());
  return cuda_error(Code::device_lost, call, error);
}

inline Error failure(Code code, std::string_view call, cudaError_t error) {
  return is_fatal(error) ? lost(call, error) : cuda_error(code, call, error);
}

inline void require(cudaError_t result, std::string_view call) {
  if (!succeeded(result)) throw cuda_error(Code::unavailable, call, result);
}

// An NVTX range, to which a profiler attributes the work that is queued inside it. Without one it does
// nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name) noexcept { nvtxRangePushA(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

}  // namespace sluice::detail

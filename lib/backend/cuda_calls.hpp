// How to call the CUDA Runtime as a guest in somebody else's program.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>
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

// An NVTX range, to which a profiler attributes the work that is queued inside it. Without one it does
// nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name) noexcept { nvtxRangePushA(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

// Makes a device current, and puts the caller's back.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal) noexcept {
    int found = ordinal;
    result_ = handled(cudaGetDevice(&found));
    if (found == ordinal) return;
    result_ = handled(cudaSetDevice(ordinal));
    previous_ = found;
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (previous_ >= 0) handled(cudaSetDevice(previous_));
  }

  [[nodiscard]] cudaError_t result() const noexcept { return result_; }

 private:
  int previous_ = -1;
  cudaError_t result_ = cudaSuccess;
};

}  // namespace sluice::detail

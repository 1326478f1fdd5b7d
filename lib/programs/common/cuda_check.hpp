#pragma once

#include <fmt/format.h>

#include "sluice/cuda.hpp"

namespace sluice::tools {

inline void check(cudaError_t result, std::string_view call) {
  if (result == cudaSuccess) return;
  cudaGetLastError();
  throw Error(Code::task_failed, fmt::format("{} failed with {}", call, cudaGetErrorName(result)));
}

}  // namespace sluice::tools

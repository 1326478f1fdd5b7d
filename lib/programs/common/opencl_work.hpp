// What Hardware does on OpenCL. These throw Error.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "sluice/opencl.hpp"

namespace sluice::tools::opencl {

void check(cl_int result, std::string_view call);

// Every pool on the first device is opened in `first_context`, which the earliest of them sets.
std::unique_ptr<Backend> open(std::size_t index, std::optional<std::size_t> compute_streams,
                              std::shared_ptr<void>& first_context);

void fill(Stream stream, void* to, std::byte value, std::size_t size_bytes);
void copy(Stream stream, void* to, const void* from, std::size_t size_bytes);
void call(Stream stream, Callback<void()> function);

}  // namespace sluice::tools::opencl

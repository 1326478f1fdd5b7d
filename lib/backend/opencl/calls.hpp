// OpenCL's handles, queries and error codes, as C++ takes them.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sluice/opencl.hpp"

namespace sluice::detail::opencl {

struct Release {
  void operator()(cl_context context) const noexcept { clReleaseContext(context); }
  void operator()(cl_command_queue queue) const noexcept { clReleaseCommandQueue(queue); }
  void operator()(cl_event event) const noexcept { clReleaseEvent(event); }
  void operator()(cl_program program) const noexcept { clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const noexcept { clReleaseKernel(kernel); }
  void operator()(cl_mem buffer) const noexcept { clReleaseMemObject(buffer); }
};
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

using Commands = std::vector<Owned<cl_event>>;

// Queues a command, and keeps its event. `enqueue` takes the place for that.
template <class Enqueue>
cl_int add_command(Commands& commands, Enqueue enqueue) {
  Owned<cl_event>& command = commands.emplace_back();  // It may throw, so it comes before any work.
  cl_event event = nullptr;
  const cl_int result = enqueue(&event);
  if (result == CL_SUCCESS) {
    command.reset(event);
  } else {
    commands.pop_back();
  }
  return result;
}

inline Error error_of(Code code, std::string_view what, cl_int result) {
  return {code, fmt::format("{} failed with OpenCL error {}", what, result)};
}

inline void require(cl_int result, std::string_view call) {
  if (result != CL_SUCCESS) throw error_of(Code::unavailable, call, result);
}

inline Owned<cl_command_queue> retained(cl_command_queue queue) {
  require(clRetainCommandQueue(queue), "clRetainCommandQueue");
  return Owned<cl_command_queue>(queue);
}
inline Owned<cl_event> retained(cl_event event) {
  require(clRetainEvent(event), "clRetainEvent");
  return Owned<cl_event>(event);
}

// What one of the clGet...Info functions says, or zero if it has no answer.
template <class Value, class Getter, class Handle>
Value ask(Getter getter, Handle handle, cl_uint name) noexcept {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion): handles.
  return getter(handle, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : Value{};
}

// CL_COMPLETE is zero. A command that has yet to end is above it, and one that failed is below.
inline cl_int state_of(cl_event event) noexcept {
  cl_int state = CL_COMPLETE;
  const cl_int result =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
  return result == CL_SUCCESS ? state : result;
}

inline bool has_ended(const Owned<cl_event>& event) noexcept { return state_of(event.get()) <= CL_COMPLETE; }

}  // namespace sluice::detail::opencl

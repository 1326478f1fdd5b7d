#include "common/opencl_work.hpp"

#include <fmt/format.h>

#include <utility>

namespace sluice::tools::opencl {

void check(cl_int result, std::string_view call) {
  if (result != CL_SUCCESS) {
    throw Error(Code::task_failed, fmt::format("{} failed with error {}", call, result));
  }
}

std::unique_ptr<Backend> open(std::size_t index, std::optional<std::size_t> compute_streams,
                              std::shared_ptr<void>& first_context) {
  OpenclDeviceOptions options;
  options.compute_streams = compute_streams.value_or(options.compute_streams);
  if (index > 0 && std::cmp_less(index, opencl_device_count())) {
    return opencl_device(static_cast<int>(index), options);
  }
  options.context = static_cast<cl_context>(first_context.get());
  std::unique_ptr<Backend> backend = opencl_device(0, options);
  if (!first_context) {
    check(clRetainContext(opencl_context(*backend)), "clRetainContext");
    first_context.reset(opencl_context(*backend), clReleaseContext);
  }
  return backend;
}

void fill(Stream stream, void* to, std::byte value, std::size_t size_bytes) {
  check(clEnqueueSVMMemFill(opencl_queue(stream), to, &value, 1, size_bytes, 0, nullptr, nullptr),
        "clEnqueueSVMMemFill");
}

void copy(Stream stream, void* to, const void* from, std::size_t size_bytes) {
  check(clEnqueueSVMMemcpy(opencl_queue(stream), CL_FALSE, to, from, size_bytes, 0, nullptr, nullptr),
        "clEnqueueSVMMemcpy");
}

// Only CPUs have native kernels. So the function runs when a marker ends, and later work waits for a user
// event.
void call(Stream stream, Callback<void()> function) {
  struct Call {
    Callback<void()> function;
    cl_event returned;
  };
  const auto run = [](cl_event marker, cl_int /*state*/, void* box) {
    const std::unique_ptr<Call> given(static_cast<Call*>(box));
    std::exchange(given->function, {})();
    clSetUserEventStatus(given->returned, CL_COMPLETE);
    clReleaseEvent(given->returned);
    clReleaseEvent(marker);
  };
  cl_command_queue queue = opencl_queue(stream);
  cl_context context = nullptr;
  check(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), static_cast<void*>(&context),
                              nullptr),
        "clGetCommandQueueInfo");
  cl_int result = CL_SUCCESS;
  auto box = std::make_unique<Call>(Call{std::move(function), clCreateUserEvent(context, &result)});
  check(result, "clCreateUserEvent");
  cl_event marker = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "clEnqueueMarkerWithWaitList");
  check(clEnqueueBarrierWithWaitList(queue, 1, &box->returned, nullptr), "clEnqueueBarrierWithWaitList");
  Call* given = box.release();
  result = clSetEventCallback(marker, CL_COMPLETE, run, given);
  if (result == CL_SUCCESS) return;
  given->function = [] {};  // The barrier must still be opened.
  run(marker, result, given);
  check(result, "clSetEventCallback");
}

}  // namespace sluice::tools::opencl

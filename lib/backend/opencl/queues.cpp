#include "backend/opencl/queues.hpp"

#include <algorithm>

#include "backend/opencl/devices.hpp"

namespace sluice::detail::opencl {
namespace {

bool is_among(const std::vector<Owned<cl_command_queue>>& queues, cl_command_queue queue) noexcept {
  return std::ranges::any_of(queues, [queue](const auto& each) { return each.get() == queue; });
}

}  // namespace

cl_int mark(cl_command_queue queue, Commands& ends) {
  cl_event marker = nullptr;
  if (clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) != CL_SUCCESS) return clFinish(queue);
  Owned<cl_event> end(marker);
  if (clFlush(queue) != CL_SUCCESS) return clFinish(queue);
  ends.push_back(std::move(end));
  return CL_SUCCESS;
}

Queues::Queues(cl_context context, cl_device_id device, const OpenclDeviceOptions& options)
    : context_(context), device_(device) {
  while (own_.size() < copy_queues + (options.queues.empty() ? options.compute_streams : 0)) {
    cl_int result = CL_SUCCESS;
    Owned<cl_command_queue> queue(clCreateCommandQueueWithProperties(context, device, nullptr, &result));
    require(result, "clCreateCommandQueueWithProperties");
    own_.push_back(std::move(queue));
  }
  for (cl_command_queue queue : options.queues) own_.push_back(retained(queue));
}

bool Queues::admit(cl_command_queue queue) {
  if (is_among(own_, queue)) return true;
  const std::lock_guard lock(mutex_);
  if (is_among(guests_, queue)) return true;
  if (!is_queue_of(queue, context_, device_)) return false;
  let_go_of_abandoned_guests();
  guests_.push_back(retained(queue));
  return true;
}

// A count of references is usually stale at once, but nobody can add to the only one. Without this, a caller
// that makes a queue for each task would have them all kept alive.
void Queues::let_go_of_abandoned_guests() {
  std::erase_if(ends_of_former_guests_, has_ended);
  for (auto guest = guests_.begin(); guest != guests_.end();) {
    const bool is_abandoned =
        ask<cl_uint>(clGetCommandQueueInfo, guest->get(), CL_QUEUE_REFERENCE_COUNT) == 1;
    if (is_abandoned) mark(guest->get(), ends_of_former_guests_);
    guest = is_abandoned ? guests_.erase(guest) : std::next(guest);
  }
}

cl_int Queues::mark_all(Commands& ends) {
  cl_int first_failure = CL_SUCCESS;
  const std::lock_guard lock(mutex_);
  for (const auto* queues : {&own_, &guests_}) {
    for (const Owned<cl_command_queue>& queue : *queues) {
      const cl_int result = mark(queue.get(), ends);
      if (first_failure == CL_SUCCESS) first_failure = result;
    }
  }
  for (const Owned<cl_event>& end : ends_of_former_guests_) ends.push_back(retained(end.get()));
  return first_failure;
}

}  // namespace sluice::detail::opencl

#include "backend/opencl/queues.hpp"

#include <algorithm>

#include "backend/opencl/devices.hpp"

namespace sluice::detail::opencl {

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

bool Queues::is_own(cl_command_queue queue) const noexcept {
  return std::ranges::find(own_, queue, &Owned<cl_command_queue>::get) != own_.end();
}

bool Queues::is_fit(cl_command_queue queue) const noexcept {
  return is_own(queue) || is_queue_of(queue, context_, device_);
}

bool Queues::remember(cl_command_queue queue) {
  if (!queue || is_own(queue)) return false;
  const std::lock_guard lock(mutex_);
  if (!guests_.contains(queue)) guests_.emplace(queue, Guest{retained(queue)});
  ++guests_.at(queue).grants;
  return true;
}

void Queues::forget(cl_command_queue queue) {
  SharedQueue last;  // A driver may block as it releases a queue, so that comes after the lock.
  const std::lock_guard lock(mutex_);
  if (--guests_.at(queue).grants == 0) last = std::move(guests_.extract(queue).mapped().queue);
}

Queues::SharedQueue Queues::guest_after(cl_command_queue queue) {
  const std::lock_guard lock(mutex_);
  const auto found = guests_.upper_bound(queue);
  return found == guests_.end() ? nullptr : found->second.queue;
}

cl_int Queues::finish() {
  cl_int first_failure = CL_SUCCESS;
  const auto wait_for = [&](cl_command_queue queue) {
    const cl_int result = clFinish(queue);
    if (first_failure == CL_SUCCESS) first_failure = result;
  };
  for (const Owned<cl_command_queue>& queue : own_) wait_for(queue.get());
  for (SharedQueue guest = guest_after(nullptr); guest; guest = guest_after(guest.get())) {
    wait_for(guest.get());
  }
  return first_failure;
}

}  // namespace sluice::detail::opencl

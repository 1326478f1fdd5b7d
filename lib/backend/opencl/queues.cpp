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
  guests_.push_back(retained(queue));
  return true;
}

void Queues::forget(cl_command_queue queue) {
  Owned<cl_command_queue> last;  // A driver may block as it releases a queue, so that comes after the lock.
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(guests_, queue, &Owned<cl_command_queue>::get);
  if (found == guests_.end()) return;
  std::swap(*found, guests_.back());
  last = std::move(guests_.back());
  guests_.pop_back();
}

}  // namespace sluice::detail::opencl

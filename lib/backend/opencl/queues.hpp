#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

// A device's own queues, and those that the holders of grants are using. OpenCL cannot wait for a whole
// device, so these stand for it. Thread-safe.
class Queues {
 public:
  // Throws Error.
  Queues(cl_context context, cl_device_id device, const OpenclDeviceOptions& options);

  [[nodiscard]] cl_command_queue for_route(Route route) const noexcept {
    return own_[static_cast<std::size_t>(route)].get();
  }
  [[nodiscard]] cl_command_queue for_urgent_uploads() const noexcept { return own_[copy_queues - 1].get(); }
  [[nodiscard]] cl_command_queue for_bodies(std::size_t index) const noexcept {
    return own_[copy_queues + index].get();
  }
  [[nodiscard]] std::size_t count_for_bodies() const noexcept { return own_.size() - copy_queues; }

  // Whether `queue` is of this device and context.
  [[nodiscard]] bool is_fit(cl_command_queue queue) const noexcept;
  // An unfit queue is kept too, since its work may reach this device's memory. Returns whether it must be
  // forgotten.
  bool remember(cl_command_queue queue);
  void forget(cl_command_queue queue);

  // Calls `call` with each queue, even after one has failed, and returns the first failure.
  template <class Call>
  cl_int for_each(Call call) {
    cl_int first_failure = CL_SUCCESS;
    const std::lock_guard lock(mutex_);
    for (const auto* queues : {&own_, &guests_}) {
      for (const Owned<cl_command_queue>& queue : *queues) {
        const cl_int result = call(queue.get());
        if (first_failure == CL_SUCCESS) first_failure = result;
      }
    }
    return first_failure;
  }

 private:
  static constexpr std::size_t copy_queues = 4;  // One for each Route, and the urgent one.

  [[nodiscard]] bool is_own(cl_command_queue queue) const noexcept;

  cl_context context_;
  cl_device_id device_;
  std::vector<Owned<cl_command_queue>> own_;
  std::mutex mutex_;                             // Guards the guests.
  std::vector<Owned<cl_command_queue>> guests_;  // Once for each grant.
};

}  // namespace sluice::detail::opencl

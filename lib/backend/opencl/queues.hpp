#pragma once

#include <cstddef>
#include <map>
#include <memory>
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

  // Calls `call`, which must not block, with each queue until it fails.
  template <class Call>
  cl_int for_each(Call call) {
    for (const Owned<cl_command_queue>& queue : own_) {
      if (const cl_int result = call(queue.get()); result != CL_SUCCESS) return result;
    }
    const std::lock_guard lock(mutex_);
    for (const auto& [queue, guest] : guests_) {
      if (const cl_int result = call(queue); result != CL_SUCCESS) return result;
    }
    return CL_SUCCESS;
  }
  // Waits for every queue, and returns the first failure. It takes no memory, and holds up no other thread.
  cl_int finish();

 private:
  static constexpr std::size_t copy_queues = 4;  // One for each Route, and the urgent one.

  using SharedQueue = std::shared_ptr<std::remove_pointer_t<cl_command_queue>>;
  struct Guest {
    SharedQueue queue;
    std::size_t grants = 0;
  };

  [[nodiscard]] bool is_own(cl_command_queue queue) const noexcept;
  SharedQueue guest_after(cl_command_queue queue);

  cl_context context_;
  cl_device_id device_;
  std::vector<Owned<cl_command_queue>> own_;
  std::mutex mutex_;  // Guards the guests.
  std::map<cl_command_queue, Guest> guests_;
};

}  // namespace sluice::detail::opencl

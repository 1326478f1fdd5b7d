#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

using Commands = std::vector<Owned<cl_event>>;

// Adds the end of what is now on `queue` to `ends`, and starts it. If no marker can be had it waits instead,
// and returns how that went.
cl_int mark(cl_command_queue queue, Commands& ends);

// Every queue that may have work on a device's data. OpenCL cannot wait for a whole device, so the caller's
// queues are remembered too. Thread-safe.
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

  // Whether `queue` is of this device and context. If so, mark_all() covers it from now on.
  bool admit(cl_command_queue queue);
  // As mark() for each queue, and returns the first failure.
  cl_int mark_all(Commands& ends);

 private:
  static constexpr std::size_t copy_queues = 4;  // One for each Route, and the urgent one.

  void let_go_of_abandoned_guests();

  cl_context context_;
  cl_device_id device_;
  std::vector<Owned<cl_command_queue>> own_;
  std::mutex mutex_;  // Guards the rest.
  std::vector<Owned<cl_command_queue>> guests_;
  Commands ends_of_former_guests_;
};

}  // namespace sluice::detail::opencl

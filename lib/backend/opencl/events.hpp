#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "backend/opencl/queues.hpp"

namespace sluice::detail::opencl {

// A device's commands and events, and its loss. Thread-safe.
//
// Once a command has failed, OpenCL promises nothing about its context. Work that depended on it may run and
// succeed, so an event only passes if no command that has ended has failed. And other queues may run on, so
// whoever reports the loss first waits for them all.
class Events {
 public:
  using Enqueue = Callback<cl_int(Commands&)>;

  explicit Events(Queues& queues) noexcept : queues_(queues) {}

  // Has `enqueue` put copies on `queue`. On failure, none of them is left running.
  Result<Event> start_copies(cl_command_queue queue, Enqueue enqueue);
  Result<Event> record(cl_command_queue queue);
  Result<Event> record_all();
  // Throws Error if the queue cannot be made to wait.
  static void wait(cl_command_queue queue, Event event);
  Result<bool> query(Event event);
  static void recycle(Event event) noexcept;

 private:
  // Makes an event of the last commands that `start` gives, unless that fails or the device has.
  template <class Start>
  cl_int make_event(Event& event, Start start) noexcept;
  Result<Event> after_waiting_on_host(cl_int outcome);
  // These need the lock.
  Status lose();
  cl_int start_and_watch(cl_command_queue queue, Enqueue& enqueue, Commands& last);
  bool has_failed() noexcept;

  Queues& queues_;
  // Guards the rest. Commands are queued under it, so that each list is in its queue's order.
  std::mutex mutex_;
  std::map<cl_command_queue, std::deque<Owned<cl_event>>> not_seen_to_end_;
  cl_int failure_ = CL_SUCCESS;
};

}  // namespace sluice::detail::opencl

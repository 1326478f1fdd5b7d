#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "backend/opencl/queues.hpp"

namespace sluice::detail::opencl {

// A device's events, and its loss. Thread-safe.
//
// Once a command has failed, OpenCL promises nothing about its context. Work that depended on it may run and
// succeed, so an event only passes if no command that has ended has failed. And other queues may run on, so
// the loss is only reported when they have all drained.
class Events {
 public:
  explicit Events(Queues& queues) noexcept : queues_(queues) {}

  // The commands are those of one queue, which has been flushed.
  Event end_of(Commands commands);
  Event record(cl_command_queue queue);
  Event record_all();
  // Throws Error if the queue cannot be made to wait.
  static void wait(cl_command_queue queue, Event event);
  Result<bool> query(Event event);
  static void recycle(Event event) noexcept;

  // If the device has failed, blocks until the work that bodies queued meanwhile has ended.
  void outlast_stragglers();

 private:
  Event end_of_markers(cl_int marking, Commands markers);
  // These need the lock.
  void watch(const Commands& commands);
  void look_at_ended_commands();
  void note_failure(cl_int cause);

  Queues& queues_;
  std::mutex mutex_;  // Guards the rest.
  std::map<cl_command_queue, std::deque<Owned<cl_event>>> not_seen_to_end_;
  cl_int failure_ = CL_SUCCESS;
};

}  // namespace sluice::detail::opencl

#include "backend/opencl/events.hpp"

#include <algorithm>
#include <bit>

namespace sluice::detail::opencl {
namespace {

// An event is the last command of each queue that it covers.
Commands* commands_of(Event event) noexcept { return std::bit_cast<Commands*>(event); }
Event event_of(Commands last) { return std::bit_cast<Event>(new Commands(std::move(last))); }

}  // namespace

Event Events::end_of(Commands commands) {
  const std::lock_guard lock(mutex_);
  watch(commands);
  if (!commands.empty()) commands.erase(commands.begin(), commands.end() - 1);
  return event_of(std::move(commands));
}

Event Events::record(cl_command_queue queue) {
  Commands markers;
  const cl_int marking = mark(queue, markers);
  return end_of_markers(marking, std::move(markers));
}

Event Events::record_all() {
  Commands markers;
  const cl_int marking = queues_.mark_all(markers);
  return end_of_markers(marking, std::move(markers));
}

Event Events::end_of_markers(cl_int marking, Commands markers) {
  const std::lock_guard lock(mutex_);
  watch(markers);
  if (marking != CL_SUCCESS) note_failure(marking);
  return event_of(std::move(markers));
}

void Events::wait(cl_command_queue queue, Event event) {
  for (const Owned<cl_event>& each : *commands_of(event)) {
    cl_event awaited = each.get();
    require(clEnqueueBarrierWithWaitList(queue, 1, &awaited, nullptr), "clEnqueueBarrierWithWaitList");
  }
}

Result<bool> Events::query(Event event) {
  if (!std::ranges::all_of(*commands_of(event), has_ended)) return false;
  const std::lock_guard lock(mutex_);
  look_at_ended_commands();
  if (failure_ == CL_SUCCESS) return true;
  if (!not_seen_to_end_.empty()) return false;
  return error_of(Code::device_lost, "a command", failure_);
}

void Events::recycle(Event event) noexcept { delete commands_of(event); }

void Events::outlast_stragglers() {
  std::unique_lock lock(mutex_);
  if (failure_ == CL_SUCCESS) return;
  lock.unlock();
  Commands markers;
  queues_.mark_all(markers);
  // One at a time, since a wait for several may return as soon as one has failed.
  for (const Owned<cl_event>& each : markers) {
    cl_event marker = each.get();
    clWaitForEvents(1, &marker);
  }
}

void Events::watch(const Commands& commands) {
  for (const Owned<cl_event>& each : commands) {
    auto* queue = ask<cl_command_queue>(clGetEventInfo, each.get(), CL_EVENT_COMMAND_QUEUE);
    not_seen_to_end_[queue].push_back(retained(each.get()));
  }
}

void Events::look_at_ended_commands() {
  cl_int first_failure = CL_SUCCESS;
  for (auto& [queue, commands] : not_seen_to_end_) {
    for (; !commands.empty(); commands.pop_front()) {
      const cl_int state = state_of(commands.front().get());
      if (state > CL_COMPLETE) break;
      if (first_failure == CL_SUCCESS) first_failure = state;
    }
  }
  std::erase_if(not_seen_to_end_, [](const auto& each) { return each.second.empty(); });
  if (first_failure != CL_SUCCESS) note_failure(first_failure);
}

// The markers cover work that no event stands for yet, such as that of a grant that is still held.
void Events::note_failure(cl_int cause) {
  if (failure_ != CL_SUCCESS) return;
  failure_ = cause;
  Commands markers;
  queues_.mark_all(markers);
  watch(markers);
}

}  // namespace sluice::detail::opencl

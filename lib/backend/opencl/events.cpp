#include "backend/opencl/events.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace sluice::detail::opencl {
namespace {

// An event is the last command of each queue that it covers.
Commands* commands_of(Event event) noexcept { return std::bit_cast<Commands*>(event); }

Events::Enqueue marker_on(cl_command_queue queue) {
  return [queue](Commands& commands) {
    return add_command(
        commands, [&](cl_event* event) { return clEnqueueMarkerWithWaitList(queue, 0, nullptr, event); });
  };
}

}  // namespace

template <class Start>
cl_int Events::make_event(Event& event, Start start) noexcept try {
  auto last = std::make_unique<Commands>();
  const std::lock_guard lock(mutex_);
  const cl_int result = failure_ == CL_SUCCESS ? start(*last) : failure_;
  if (result == CL_SUCCESS) event = std::bit_cast<Event>(last.release());
  return result;
} catch (const std::exception&) {
  return CL_OUT_OF_HOST_MEMORY;
}

cl_int Events::start_and_watch(cl_command_queue queue, Enqueue& enqueue, Commands& last) {
  Commands commands;
  cl_int result = enqueue(commands);
  if (result == CL_SUCCESS) result = clFlush(queue);
  if (result != CL_SUCCESS || commands.empty()) return result;
  last.push_back(retained(commands.back().get()));
  std::ranges::move(commands, std::back_inserter(not_seen_to_end_[queue]));
  return CL_SUCCESS;
}

Result<Event> Events::start_copies(cl_command_queue queue, Enqueue enqueue) {
  Event event = Event::none;
  const cl_int result =
      make_event(event, [&](Commands& last) { return start_and_watch(queue, enqueue, last); });
  if (result == CL_SUCCESS) return event;
  const Result<Event> drained = after_waiting_on_host(clFinish(queue));
  return drained ? error_of(Code::transfer_failed, "a copy", result) : drained;
}

Result<Event> Events::record(cl_command_queue queue) {
  Event event = Event::none;
  Enqueue marker = marker_on(queue);
  const cl_int result =
      make_event(event, [&](Commands& last) { return start_and_watch(queue, marker, last); });
  return result == CL_SUCCESS ? event : after_waiting_on_host(clFinish(queue));
}

Result<Event> Events::record_all() {
  Event event = Event::none;
  const cl_int result = make_event(event, [&](Commands& last) {
    return queues_.for_each([&](cl_command_queue queue) {
      Enqueue marker = marker_on(queue);
      return start_and_watch(queue, marker, last);
    });
  });
  return result == CL_SUCCESS ? event : after_waiting_on_host(queues_.finish());
}

// If no event can be had, the thread waits in its place, which takes no memory.
Result<Event> Events::after_waiting_on_host(cl_int outcome) {
  const std::lock_guard lock(mutex_);
  if (failure_ == CL_SUCCESS) failure_ = outcome;
  return has_failed() ? Result<Event>(lose()) : Event::none;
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
  return has_failed() ? Result<bool>(lose()) : true;
}

void Events::recycle(Event event) noexcept { delete commands_of(event); }

bool Events::has_failed() noexcept {
  for (auto& [queue, commands] : not_seen_to_end_) {
    for (; !commands.empty(); commands.pop_front()) {
      const cl_int state = state_of(commands.front().get());
      if (state > CL_COMPLETE) break;
      if (failure_ == CL_SUCCESS) failure_ = state;
    }
  }
  std::erase_if(not_seen_to_end_, [](const auto& each) { return each.second.empty(); });
  return failure_ != CL_SUCCESS;
}

// The watched commands cover the queues of grants that have been released.
Status Events::lose() {
  queues_.finish();
  for (const auto& [queue, commands] : not_seen_to_end_) {
    cl_event last = commands.back().get();
    clWaitForEvents(1, &last);
  }
  return error_of(Code::device_lost, "a command", failure_);
}

}  // namespace sluice::detail::opencl

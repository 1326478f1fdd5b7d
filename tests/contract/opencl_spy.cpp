#include "contract/opencl_spy.hpp"

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <span>
#include <utility>

namespace sluice::test {
namespace {

OpenclSpy* spy = nullptr;
std::mutex spy_mutex;  // Guards the events.
std::map<cl_event, cl_command_queue> unflushed;
cl_event spoiled = nullptr;

bool take_one(std::atomic<int>& count) { return count > 0 && count.fetch_sub(1) > 0; }

cl_int queued(cl_int result, cl_command_queue queue, const cl_event* event) {
  const std::lock_guard lock(spy_mutex);
  if (result == CL_SUCCESS && event) unflushed[*event] = queue;
  return result;
}

// Returns whether it is the spoiled one.
bool awaited(cl_event event) {
  const std::lock_guard lock(spy_mutex);
  if (unflushed.contains(event)) ++spy->waits_before_a_flush;
  return event == spoiled;
}

}  // namespace

OpenclSpy::OpenclSpy() { spy = this; }

OpenclSpy::~OpenclSpy() {
  spy = nullptr;
  unflushed.clear();
  if (spoiled) clReleaseEvent(std::exchange(spoiled, nullptr));
}

}  // namespace sluice::test

#define SLUICE_REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

using namespace sluice::test;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): OpenCL's.
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value, size_t* size) {
  if (!spy->answers.contains(name)) return SLUICE_REAL(clGetDeviceInfo)(device, name, room, value, size);
  const std::optional<cl_ulong> answer = spy->answers.at(name);
  if (!answer) return CL_INVALID_VALUE;
  std::memcpy(value, &*answer, room);
  return CL_SUCCESS;
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* properties, cl_int* result) {
  ++spy->queue_references;
  return SLUICE_REAL(clCreateCommandQueueWithProperties)(context, device, properties, result);
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
  ++spy->queue_references;
  return SLUICE_REAL(clRetainCommandQueue)(queue);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  --spy->queue_references;
  return SLUICE_REAL(clReleaseCommandQueue)(queue);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocks, void* to, const void* from, size_t size,
                          cl_uint waits, const cl_event* list, cl_event* event) {
  if (take_one(spy->copies_to_refuse)) return CL_OUT_OF_RESOURCES;
  ++spy->plain_copies;
  const cl_int result = SLUICE_REAL(clEnqueueSVMMemcpy)(queue, blocks, to, from, size, waits, list, event);
  if (event && spy->spoils_next_copy.exchange(false)) {
    clRetainEvent(*event);
    const std::lock_guard lock(spy_mutex);
    spoiled = *event;
  }
  return queued(result, queue, event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem to, cl_bool blocks, const size_t* to_origin,
                                const size_t* from_origin, const size_t* region, size_t to_pitch,
                                size_t to_slice, size_t from_pitch, size_t from_slice, const void* from,
                                cl_uint waits, const cl_event* list, cl_event* event) {
  ++spy->rectangular_copies;
  return queued(
      SLUICE_REAL(clEnqueueWriteBufferRect)(queue, to, blocks, to_origin, from_origin, region, to_pitch,
                                            to_slice, from_pitch, from_slice, from, waits, list, event),
      queue, event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event* list,
                                   cl_event* event) {
  if (spy->before_marker) spy->before_marker();
  if (take_one(spy->markers_to_refuse)) return CL_OUT_OF_RESOURCES;
  return queued(SLUICE_REAL(clEnqueueMarkerWithWaitList)(queue, waits, list, event), queue, event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event* list,
                                    cl_event* event) {
  for (cl_event each : std::span(list, waits)) awaited(each);
  return SLUICE_REAL(clEnqueueBarrierWithWaitList)(queue, waits, list, event);
}

cl_int clFinish(cl_command_queue queue) {
  if (spy->before_finish) spy->before_finish(queue);
  return SLUICE_REAL(clFinish)(queue);
}

cl_int clSetEventCallback(cl_event event, cl_int state, void (*callback)(cl_event, cl_int, void*),
                          void* user) {
  return spy->refuses_callbacks ? CL_OUT_OF_RESOURCES
                                : SLUICE_REAL(clSetEventCallback)(event, state, callback, user);
}

cl_int clFlush(cl_command_queue queue) {
  std::unique_lock lock(spy_mutex);
  std::erase_if(unflushed, [queue](const auto& each) { return each.second == queue; });
  lock.unlock();
  return SLUICE_REAL(clFlush)(queue);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t room, void* value, size_t* size) {
  const cl_int result = SLUICE_REAL(clGetEventInfo)(event, name, room, value, size);
  if (name != CL_EVENT_COMMAND_EXECUTION_STATUS) return result;
  cl_int& state = *static_cast<cl_int*>(value);
  if (awaited(event) && state == CL_COMPLETE) state = CL_OUT_OF_RESOURCES;
  return result;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

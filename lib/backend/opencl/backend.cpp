// The OpenCL back end.
#include "backend/opencl/copies.hpp"
#include "backend/opencl/devices.hpp"
#include "backend/opencl/events.hpp"

namespace sluice {
namespace detail::opencl {
namespace {

class OpenclBackend final : public Backend {
 public:
  OpenclBackend(cl_device_id device, const OpenclDeviceOptions& options)
      : device_(device),
        has_peer_access_(options.peer_access),
        context_(context_for(device, options)),
        memory_(context_.get(), device),
        queues_(context_.get(), device, options) {}

  static const OpenclBackend& of(const Backend* backend) {
    if (const auto* found = dynamic_cast<const OpenclBackend*>(backend)) return *found;
    throw Error(Code::invalid_argument,
                (backend ? backend->info().name : "the host") + " is not an OpenCL device");
  }

  [[nodiscard]] cl_context context() const noexcept { return context_.get(); }
  [[nodiscard]] OpenclBuffer buffer_for(const void* address, std::size_t size_bytes) const {
    OpenclBuffer buffer = memory_.buffer_for(address, size_bytes);
    if (buffer.memory) return buffer;
    throw Error(Code::invalid_argument,
                fmt::format("there is no buffer for {} bytes at {}: only memory that {} allocated has one",
                            size_bytes, address, name_of(device_)));
  }

  [[nodiscard]] BackendInfo info() const override {
    return {.name = name_of(device_), .compute_streams = queues_.count_for_bodies()};
  }

  std::size_t available_bytes() override { return memory_.available_bytes(); }
  Result<void*> allocate(std::size_t size_bytes) override { return memory_.allocate(size_bytes); }
  void deallocate(void* memory, std::size_t /*size_bytes*/) override { memory_.deallocate(memory); }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* /*source*/) override {
    return start_copies(queues_.for_route(route), route, transfers);
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) override {
    return start_copies(queues_.for_urgent_uploads(), Route::upload, transfers);
  }

  bool can_copy_within() override { return true; }
  Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
    box_copier_.prepare_for(transfers);
    const Result<Event> end = events_.start_copies(opencl_queue(stream), [&](Commands& commands) {
      return queue_copies_within(opencl_queue(stream), box_copier_, transfers, commands);
    });
    if (end) Events::recycle(end.value());
    return end.status();
  }

  // A pool is one allocation, and OpenCL lets only one device at a time work on a coarse-grained one.
  Result<unsigned> connect(Backend& source) override {
    const auto* other = dynamic_cast<const OpenclBackend*>(&source);
    if (has_peer_access_ && other && other->context() == context() && other->device_ == device_) return 1U;
    return Error(Code::unavailable,
                 "peer access is off, or the pools are not on one OpenCL device in one context");
  }

  Stream compute_stream(std::size_t index) override { return queues_.for_bodies(index); }
  bool remember_stream(Stream stream) override { return queues_.remember(opencl_queue(stream)); }
  void forget_stream(Stream stream) override { queues_.forget(opencl_queue(stream)); }

  Result<Event> record(Stream stream) override {
    cl_command_queue queue = opencl_queue(stream);
    if (queues_.is_fit(queue)) return events_.record(queue);
    if (!queue) return Error(Code::invalid_argument, "its stream is null, and OpenCL has no default queue");
    clFinish(queue);  // Its work may touch this device's memory.
    return Error(Code::invalid_argument, "its queue belongs to another OpenCL device or context");
  }
  Result<Event> record_all() override { return events_.record_all(); }

  // When this throws, the calling thread waits instead.
  void wait(Stream stream, Event event) override {
    cl_command_queue queue = opencl_queue(stream);
    if (!queues_.is_fit(queue)) throw Error(Code::invalid_argument, "the queue is not one of this device");
    Events::wait(queue, event);
  }

  Result<bool> query(Event event) override { return events_.query(event); }
  void recycle(Event event) override { Events::recycle(event); }

 private:
  Result<Event> start_copies(cl_command_queue queue, Route route, std::span<const Transfer> transfers) {
    return events_.start_copies(
        queue, [&](Commands& commands) { return queue_copies(queue, route, memory_, transfers, commands); });
  }

  cl_device_id device_;
  bool has_peer_access_;
  Owned<cl_context> context_;
  Memory memory_;
  Queues queues_;
  Events events_{queues_};
  BoxCopier box_copier_{context_.get(), device_};
};

}  // namespace
}  // namespace detail::opencl

using detail::opencl::OpenclBackend;

int opencl_device_count() noexcept {
  try {
    return static_cast<int>(detail::opencl::all_devices().size());
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

std::unique_ptr<Backend> opencl_device(int ordinal, const OpenclDeviceOptions& options) {
  const std::vector<cl_device_id> devices = detail::opencl::all_devices();
  if (devices.empty()) {
    throw Error(Code::unavailable,
                "no OpenCL device was found: install your card's driver, or PoCL for the CPU");
  }
  if (ordinal < 0 || ordinal >= std::ssize(devices)) {
    throw Error(Code::unavailable,
                fmt::format("there is no OpenCL device {}: this process sees {}", ordinal, devices.size()));
  }
  return opencl_device(devices[ordinal], options);
}

std::unique_ptr<Backend> opencl_device(cl_device_id device, const OpenclDeviceOptions& options) {
  return std::make_unique<OpenclBackend>(device, options);
}

cl_context opencl_context(const Backend& device) { return OpenclBackend::of(&device).context(); }

OpenclBuffer opencl_buffer(const Backend& device, const void* address, std::size_t size_bytes) {
  return OpenclBackend::of(&device).buffer_for(address, size_bytes);
}

OpenclBuffer opencl_buffer(const Launch& launch, const void* address, std::size_t size_bytes) {
  return OpenclBackend::of(launch.backend()).buffer_for(address, size_bytes);
}

}  // namespace sluice

#include "sluice/opencl.hpp"

#include "capi/boundary.hpp"

namespace sluice::capi {
namespace {

template <class Make>
sluice_code hand_out_buffer(cl_mem* buffer, std::size_t* offset_bytes, Make make) noexcept {
  return guarded([&] {
    required(buffer, "the buffer to fill") = nullptr;
    std::size_t& offset = required(offset_bytes, "offset_bytes");
    OpenclBuffer made = make();
    offset = made.offset_bytes;
    *buffer = made.memory.release();
  });
}

}  // namespace
}  // namespace sluice::capi

int sluice_opencl_device_count() { return sluice::opencl_device_count(); }

sluice_code sluice_opencl_device(int ordinal, const sluice_opencl_options* options,
                                 sluice_backend** backend) {
  using namespace sluice;
  return capi::create(backend, [&] {
    const sluice_opencl_options given = capi::read_struct(options);
    const auto queues = capi::array(given.queues, given.queue_count, "queues");
    OpenclDeviceOptions whole{.peer_access = !given.no_peer_access,
                              .context = given.context,
                              .queues = {queues.begin(), queues.end()}};
    capi::set_if_given(whole.compute_streams, given.compute_streams);
    return given.device ? opencl_device(given.device, whole) : opencl_device(ordinal, whole);
  });
}

sluice_code sluice_opencl_buffer(const sluice_context* context, sluice_place device, const void* address,
                                 size_t size_bytes, cl_mem* buffer, size_t* offset_bytes) {
  using namespace sluice;
  return capi::hand_out_buffer(buffer, offset_bytes, [&] {
    return opencl_buffer(capi::required(context, "context").backend(capi::place_of(device)), address,
                         size_bytes);
  });
}

sluice_code sluice_opencl_launch_buffer(const sluice_launch* launch, const void* address, size_t size_bytes,
                                        cl_mem* buffer, size_t* offset_bytes) {
  using namespace sluice;
  return capi::hand_out_buffer(buffer, offset_bytes, [&] {
    return opencl_buffer(capi::required(reinterpret_cast<const Launch*>(launch), "launch"), address,
                         size_bytes);
  });
}

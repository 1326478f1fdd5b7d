#include "backend/opencl/copies.hpp"

#include <array>

#include "backend/pages.hpp"

namespace sluice::detail::opencl {
namespace {

using Triple = std::array<std::size_t, 3>;

cl_int queue_runs(cl_command_queue queue, const Transfer& tile, Commands& commands) {
  const std::size_t runs = is_one_run(tile) ? 1 : tile.rows;
  cl_int result = CL_SUCCESS;
  for (std::size_t run = 0; run < runs && result == CL_SUCCESS; ++run) {
    result = add_command(commands, [&](cl_event* event) {
      return clEnqueueSVMMemcpy(queue, CL_FALSE, row_written(tile, run), row_read(tile, run),
                                bytes_of(tile) / runs, 0, nullptr, event);
    });
  }
  return result;
}

// Shared virtual memory has no rectangular copy, but a buffer that lies on it has. Returns whether it is
// queued: memory that the caller allocated has no buffer.
bool queue_rectangle(cl_command_queue queue, Route route, const Memory& memory, const Transfer& tile,
                     Commands& commands) {
  if (route == Route::peer) return false;
  const bool is_upload = route == Route::upload;
  const std::size_t device_pitch = is_upload ? tile.to_pitch_bytes : tile.from_pitch_bytes;
  const OpenclBuffer buffer =
      memory.buffer_for(is_upload ? tile.to : tile.from, (tile.rows - 1) * device_pitch + tile.row_bytes);
  if (!buffer.memory) return false;

  const Triple origin = {buffer.offset_bytes, 0, 0};
  const Triple host_origin = {};
  const Triple region = {tile.row_bytes, tile.rows, 1};
  const auto enqueue = [&](auto copy, std::size_t host_pitch, auto* host) {
    return add_command(commands, [&](cl_event* event) {
      return copy(queue, buffer.memory.get(), CL_FALSE, origin.data(), host_origin.data(), region.data(),
                  device_pitch, 0, host_pitch, 0, host, 0, nullptr, event);
    });
  };
  const cl_int result = is_upload ? enqueue(clEnqueueWriteBufferRect, tile.from_pitch_bytes, tile.from)
                                  : enqueue(clEnqueueReadBufferRect, tile.to_pitch_bytes, tile.to);
  return result == CL_SUCCESS;
}

}  // namespace

cl_int queue_copies(cl_command_queue queue, Route route, const Memory& memory,
                    std::span<const Transfer> transfers, Commands& commands) {
  for (const Transfer& tile : transfers) {
    if (!is_one_run(tile) && queue_rectangle(queue, route, memory, tile, commands)) continue;
    if (const cl_int result = queue_runs(queue, tile, commands); result != CL_SUCCESS) return result;
  }
  return CL_SUCCESS;
}

cl_int queue_copies_within(cl_command_queue queue, BoxCopier& copier, std::span<const Transfer> transfers,
                           Commands& commands) {
  for (const Transfer& box : transfers) {
    if (!is_one_run(box) && copier.queue(queue, box, commands)) continue;
    if (const cl_int result = queue_runs(queue, box, commands); result != CL_SUCCESS) return result;
  }
  return CL_SUCCESS;
}

}  // namespace sluice::detail::opencl

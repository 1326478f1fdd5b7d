#include "backend/opencl/copies.hpp"

#include <array>

#include "backend/pages.hpp"

namespace sluice::detail::opencl {
namespace {

using Triple = std::array<std::size_t, 3>;

// `enqueue` takes the place for its event.
template <class Enqueue>
cl_int add_command(Commands& commands, Enqueue enqueue) {
  Owned<cl_event>& command = commands.emplace_back();  // It may throw, so it comes before any work.
  cl_event event = nullptr;
  const cl_int result = enqueue(&event);
  if (result == CL_SUCCESS) {
    command.reset(event);
  } else {
    commands.pop_back();
  }
  return result;
}

cl_int queue_run(cl_command_queue queue, void* to, const void* from, std::size_t size_bytes,
                 Commands& commands) {
  return add_command(commands, [&](cl_event* event) {
    return clEnqueueSVMMemcpy(queue, CL_FALSE, to, from, size_bytes, 0, nullptr, event);
  });
}

// Shared virtual memory has no rectangular copy, but a buffer that lies on it has. Returns whether it is
// queued.
bool queue_rectangle(cl_command_queue queue, Sides sides, const Transfer& tile, Commands& commands) {
  const auto buffer_on = [&](const Memory* memory, const void* address, std::size_t pitch_bytes) {
    return memory ? memory->buffer_for(address, (tile.rows - 1) * pitch_bytes + tile.row_bytes)
                  : OpenclBuffer{};
  };
  const OpenclBuffer to = buffer_on(sides.to, tile.to, tile.to_pitch_bytes);
  const OpenclBuffer from = buffer_on(sides.from, tile.from, tile.from_pitch_bytes);
  if ((sides.to && !to.memory) || (sides.from && !from.memory)) return false;

  const Triple to_origin = {to.offset_bytes, 0, 0};
  const Triple from_origin = {from.offset_bytes, 0, 0};
  const Triple region = {tile.row_bytes, tile.rows, 1};
  const auto enqueue = [&](cl_event* event) {
    if (!sides.from) {
      return clEnqueueWriteBufferRect(queue, to.memory.get(), CL_FALSE, to_origin.data(), from_origin.data(),
                                      region.data(), tile.to_pitch_bytes, 0, tile.from_pitch_bytes, 0,
                                      tile.from, 0, nullptr, event);
    }
    if (!sides.to) {
      return clEnqueueReadBufferRect(queue, from.memory.get(), CL_FALSE, from_origin.data(), to_origin.data(),
                                     region.data(), tile.from_pitch_bytes, 0, tile.to_pitch_bytes, 0, tile.to,
                                     0, nullptr, event);
    }
    return clEnqueueCopyBufferRect(queue, from.memory.get(), to.memory.get(), from_origin.data(),
                                   to_origin.data(), region.data(), tile.from_pitch_bytes, 0,
                                   tile.to_pitch_bytes, 0, 0, nullptr, event);
  };
  return add_command(commands, enqueue) == CL_SUCCESS;
}

// Rows go one by one in memory that the caller allocated, which has no buffer.
cl_int queue_copy(cl_command_queue queue, Sides sides, const Transfer& tile, Commands& commands) {
  const bool has_no_gaps = tile.to_pitch_bytes == tile.row_bytes && tile.from_pitch_bytes == tile.row_bytes;
  if (tile.rows == 1 || has_no_gaps) return queue_run(queue, tile.to, tile.from, bytes_of(tile), commands);
  if (queue_rectangle(queue, sides, tile, commands)) return CL_SUCCESS;
  cl_int result = CL_SUCCESS;
  for (std::size_t row = 0; row < tile.rows && result == CL_SUCCESS; ++row) {
    result = queue_run(queue, row_written(tile, row), row_read(tile, row), tile.row_bytes, commands);
  }
  return result;
}

}  // namespace

cl_int queue_copies(cl_command_queue queue, Sides sides, std::span<const Transfer> transfers,
                    Commands& commands) {
  for (const Transfer& transfer : transfers) {
    if (const cl_int result = queue_copy(queue, sides, transfer, commands); result != CL_SUCCESS)
      return result;
  }
  return CL_SUCCESS;
}

}  // namespace sluice::detail::opencl

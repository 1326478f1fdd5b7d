#include "backend/opencl/box_copier.hpp"

#include <algorithm>

namespace sluice::detail::opencl {
namespace {

constexpr std::size_t item_bytes = 16;
constexpr std::size_t group_size = 64;  // Some runtimes compile again for each size that they choose.

constexpr const char* source = R"(
kernel void copy_box(global uchar* to, global const uchar* from, ulong row_bytes, ulong rows, ulong to_pitch,
                     ulong from_pitch) {
  const ulong items_in_row = (row_bytes + 15) / 16;
  const ulong row = get_global_id(0) / items_in_row;
  const ulong first = get_global_id(0) % items_in_row * 16;
  if (row >= rows) return;
  to += row * to_pitch + first;
  from += row * from_pitch + first;
  if (first + 16 <= row_bytes) {
    vstore16(vload16(0, from), 0, to);
  } else {
    for (ulong each = 0; first + each < row_bytes; ++each) to[each] = from[each];
  }
})";

constexpr std::size_t pieces_of(std::size_t whole, std::size_t piece) noexcept {
  return (whole + piece - 1) / piece;
}

}  // namespace

void BoxCopier::prepare_for(std::span<const Transfer> transfers) {
  if (std::ranges::all_of(transfers, is_one_run)) return;
  std::call_once(building_, [&] {
    const char* text = source;
    const Owned<cl_program> program(clCreateProgramWithSource(context_, 1, &text, nullptr, nullptr));
    if (program && clBuildProgram(program.get(), 1, &device_, nullptr, nullptr, nullptr) == CL_SUCCESS) {
      kernel_.reset(clCreateKernel(program.get(), "copy_box", nullptr));
    }
  });
}

bool BoxCopier::queue(cl_command_queue queue, const Transfer& box, Commands& commands) {
  const std::lock_guard lock(mutex_);
  cl_kernel kernel = kernel_.get();
  if (!kernel) return false;
  cl_uint index = 0;
  for (const void* address : {static_cast<const void*>(box.to), box.from}) {
    if (clSetKernelArgSVMPointer(kernel, index++, address) != CL_SUCCESS) return false;
  }
  for (const cl_ulong number : {box.row_bytes, box.rows, box.to_pitch_bytes, box.from_pitch_bytes}) {
    if (clSetKernelArg(kernel, index++, sizeof number, &number) != CL_SUCCESS) return false;
  }
  const std::size_t items =
      pieces_of(box.rows * pieces_of(box.row_bytes, item_bytes), group_size) * group_size;
  const auto enqueue = [&](cl_event* event) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group_size, 0, nullptr, event);
  };
  return add_command(commands, enqueue) == CL_SUCCESS;
}

}  // namespace sluice::detail::opencl

#include "backend/opencl/memory.hpp"

#include <algorithm>
#include <climits>

#include "sluice/data.hpp"

namespace sluice::detail::opencl {
namespace {

// clSVMAlloc aligns to 128 bytes at most, so each block has room to move its start.
constexpr std::size_t padding_bytes = alignment_bytes;

std::size_t less_padding(std::size_t size_bytes) noexcept {
  return size_bytes - std::min(size_bytes, padding_bytes);
}

}  // namespace

Memory::Memory(cl_context context, cl_device_id device) noexcept
    : context_(context),
      total_bytes_(ask<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE)),
      largest_bytes_(less_padding(ask<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))),
      origin_step_bytes_(
          std::max(ask<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / CHAR_BIT, 1U)) {}

std::size_t Memory::available_bytes() const {
  std::size_t free_bytes = total_bytes_;
  const std::lock_guard lock(mutex_);
  for (const auto& [start, block] : blocks_) free_bytes -= std::min(free_bytes, block.size_bytes);
  return std::min(less_padding(free_bytes), largest_bytes_);
}

Result<void*> Memory::allocate(std::size_t size_bytes) {
  if (size_bytes > largest_bytes_) {
    return Error(Code::out_of_device_memory,
                 fmt::format("OpenCL gives at most {} bytes in one piece on this device", largest_bytes_));
  }
  const std::size_t padded_bytes = size_bytes + padding_bytes;
  void* start = clSVMAlloc(context_, CL_MEM_READ_WRITE, padded_bytes, 0);
  if (!start) {
    return Error(Code::out_of_device_memory, fmt::format("clSVMAlloc refused {} bytes", padded_bytes));
  }
  Block block{{static_cast<std::byte*>(start), Free{context_}},
              padded_bytes,
              Owned<cl_mem>(clCreateBuffer(context_, CL_MEM_USE_HOST_PTR, padded_bytes, start, nullptr))};
  std::size_t room_bytes = padded_bytes;
  std::align(alignment_bytes, size_bytes, start, room_bytes);
  const std::lock_guard lock(mutex_);
  blocks_.emplace(start, std::move(block));
  return start;
}

void Memory::deallocate(void* memory) {
  std::unique_lock lock(mutex_);
  const auto block = blocks_.extract(memory);
  lock.unlock();  // Freeing can be slow, and copies need the lock.
}

OpenclBuffer Memory::buffer_for(const void* address, std::size_t size_bytes) const {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.lower_bound(address);
  if (found == blocks_.end() || !found->second.whole) return {};
  const Block& block = found->second;
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(block.memory.get());
  if (offset >= block.size_bytes || size_bytes > block.size_bytes - offset) return {};
  OpenclBuffer buffer{{}, offset % origin_step_bytes_};
  const cl_buffer_region region{offset - buffer.offset_bytes, buffer.offset_bytes + size_bytes};
  buffer.memory.reset(
      clCreateSubBuffer(block.whole.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  return buffer;
}

}  // namespace sluice::detail::opencl

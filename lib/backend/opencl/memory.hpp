#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>

#include "backend/opencl/calls.hpp"

namespace sluice::detail::opencl {

// A device's shared virtual memory. It is coarse-grained, which is all that most cards have, so the host only
// reaches it through copies. Thread-safe.
class Memory {
 public:
  Memory(cl_context context, cl_device_id device) noexcept;

  // OpenCL does not say what is free, so this counts only what was allocated here.
  [[nodiscard]] std::size_t available_bytes() const;
  Result<void*> allocate(std::size_t size_bytes);
  void deallocate(void* memory);

  // It has no memory if the bytes were not allocated here, or if the runtime refuses.
  [[nodiscard]] OpenclBuffer buffer_for(const void* address, std::size_t size_bytes) const;

 private:
  struct Free {
    void operator()(std::byte* memory) const noexcept { clSVMFree(context, memory); }
    cl_context context;
  };
  struct Block {
    std::unique_ptr<std::byte, Free> memory;
    std::size_t size_bytes;
    // Two queues may not write one buffer at once, so commands only ever get sub-buffers of it.
    Owned<cl_mem> whole;
  };

  cl_context context_;
  std::size_t total_bytes_;
  std::size_t largest_bytes_;
  std::size_t origin_step_bytes_;
  mutable std::mutex mutex_;  // Guards the blocks.
  // By the address that was given out, with the highest first.
  std::map<const void*, Block, std::greater<>> blocks_;
};

}  // namespace sluice::detail::opencl

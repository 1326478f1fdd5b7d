#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "sluice/backend.hpp"

namespace sluice::tools {

// Device memory, and as much host memory that the device reaches, outside any context.
class Buffers {
 public:
  // Throws Error.
  Buffers(Backend& backend, std::size_t size_bytes)
      : device_(backend.allocate(size_bytes).value(),
                [&backend, size_bytes](void* memory) { backend.deallocate(memory, size_bytes); }),
        host_(backend.allocate_staging(size_bytes).value(),
              [&backend, size_bytes](void* memory) { backend.deallocate_staging(memory, size_bytes); }) {}

  [[nodiscard]] std::byte* device() const noexcept { return static_cast<std::byte*>(device_.get()); }
  [[nodiscard]] std::byte* host() const noexcept { return static_cast<std::byte*>(host_.get()); }

 private:
  using Owned = std::unique_ptr<void, std::function<void(void*)>>;
  Owned device_;
  Owned host_;
};

}  // namespace sluice::tools

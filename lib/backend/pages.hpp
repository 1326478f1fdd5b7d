// Host memory taken straight from the kernel, and copies within it.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstring>

#include "sluice/backend.hpp"

namespace sluice::detail {

// A promise lets the kernel refuse now what it could not back later. Without one, only touched pages count.
enum class Backing : bool { on_touch, promised };

// Null on failure.
inline void* map_pages(std::size_t size_bytes, Backing backing = Backing::promised) noexcept {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (backing == Backing::promised ? 0 : MAP_NORESERVE);
  void* memory = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

inline void unmap_pages(void* memory, std::size_t size_bytes) noexcept { munmap(memory, size_bytes); }

// They stay mapped, and are zero when they are next touched.
inline void discard_pages(void* memory, std::size_t size_bytes) noexcept {
  madvise(memory, size_bytes, MADV_DONTNEED);
}

inline std::size_t bytes_of(const Transfer& transfer) noexcept { return transfer.row_bytes * transfer.rows; }

inline std::byte* row_written(const Transfer& transfer, std::size_t row) noexcept {
  return static_cast<std::byte*>(transfer.to) + row * transfer.to_pitch_bytes;
}
inline const std::byte* row_read(const Transfer& transfer, std::size_t row) noexcept {
  return static_cast<const std::byte*>(transfer.from) + row * transfer.from_pitch_bytes;
}

inline void copy_rows(const Transfer& transfer) noexcept {
  for (std::size_t row = 0; row < transfer.rows; ++row) {
    std::memcpy(row_written(transfer, row), row_read(transfer, row), transfer.row_bytes);
  }
}

}  // namespace sluice::detail

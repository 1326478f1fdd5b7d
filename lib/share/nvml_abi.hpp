// The little of NVML's binary interface that a census uses. Most machines have the library and not its
// header.
#pragma once

#include <array>
#include <cstdint>

namespace sluice::share::nvml {

using Handle = void*;

enum class Reply : std::int32_t {  // NOLINT(performance-enum-size)
  success = 0,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
  function_not_found = 13,
};

inline constexpr std::uint64_t not_available = UINT64_MAX;

struct Memory {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

struct MemoryV2 {
  std::uint32_t version = 40U | 2U << 24U;  // Its size, and its version.
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct Utilisation {
  std::uint32_t processors;
  std::uint32_t memory;
};

struct ProcessRecord {
  std::uint32_t pid;
  std::uint64_t bytes;
  std::array<std::uint32_t, 2> mig_instance;
};

struct ProcessSample {
  std::uint32_t pid;
  std::uint64_t time_us;
  std::uint32_t processors;
  std::array<std::uint32_t, 3> other_engines;
};

struct Pci {
  std::array<char, 16> short_id;
  std::uint32_t domain;
  std::uint32_t bus;
  std::uint32_t device;
  std::array<std::uint32_t, 2> model;
  std::array<char, 32> long_id;
};

static_assert(sizeof(MemoryV2) == 40 && sizeof(ProcessRecord) == 24 && sizeof(ProcessSample) == 32 &&
              sizeof(Pci) == 68);

}  // namespace sluice::share::nvml

#pragma once

#include <fmt/format.h>

#include <string>

#include "sluice/data.hpp"

namespace sluice::detail {

// A size in the unit that the card's own tools show. A small one is also given exactly.
inline std::string in_mebibytes(std::size_t size_bytes) {
  if (size_bytes % MiB == 0) return fmt::format("{} MiB", size_bytes / MiB);
  const std::string rounded = fmt::format("{:.1f} MiB", static_cast<double>(size_bytes) / MiB);
  return size_bytes < 16 * MiB ? fmt::format("{} ({} bytes)", rounded, size_bytes) : rounded;
}

}  // namespace sluice::detail

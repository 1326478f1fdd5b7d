#pragma once

#include <cstddef>
#include <cstdint>

#include "coherence/datum.hpp"

namespace sluice::detail {

// The bytes that a datum's home covers.
struct Region {
  static Region of(const Datum& datum) noexcept {
    const Shape& shape = datum.shape();
    return {reinterpret_cast<std::uintptr_t>(datum.home_memory()), shape.layout(), shape.home_device()};
  }

  [[nodiscard]] std::size_t span_bytes() const noexcept {
    return (layout.rows - 1) * layout.pitch_bytes + layout.row_bytes;
  }
  [[nodiscard]] std::uintptr_t end() const noexcept { return begin + span_bytes(); }

  std::uintptr_t begin = 0;
  Pitched layout;
  DeviceId device = no_device;
};

}  // namespace sluice::detail

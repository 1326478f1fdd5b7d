// Runs of a pool's addresses.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "support/intrusive.hpp"

namespace sluice::detail {

struct ByAddress;

// A hole, or the room that a copy takes.
struct Extent : ListHook<ByAddress> {
  [[nodiscard]] std::size_t end() const noexcept { return offset + size_bytes; }

  std::size_t offset = 0;
  std::size_t size_bytes = 0;
  bool is_hole = false;
  bool earmarked = false;  // Set aside for one request. An earmarked hole is neither offered nor merged.
};

// Adjacent extents, from `first` to `last` inclusive.
struct Window {
  [[nodiscard]] std::size_t begin() const noexcept { return first->offset + skipped_bytes; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return last->end() - begin(); }
  [[nodiscard]] bool contains(const Extent& extent) const noexcept {
    return extent.offset >= first->offset && extent.offset <= last->offset;
  }

  Extent* first = nullptr;
  Extent* last = nullptr;
  std::size_t skipped_bytes = 0;  // At the front of `first`. They are cleared, but not filled.
};

struct Range {
  [[nodiscard]] std::size_t size_bytes() const noexcept { return end - begin; }
  [[nodiscard]] bool touches(const Extent& extent) const noexcept {
    return extent.offset < end && extent.end() > begin;
  }
  [[nodiscard]] bool contains(const Extent& extent) const noexcept {
    return extent.offset >= begin && extent.end() <= end;
  }
  // The extent must touch it.
  [[nodiscard]] Range overlap(const Extent& extent) const noexcept {
    return {std::max(begin, extent.offset), std::min(end, extent.end())};
  }

  std::size_t begin = 0;
  std::size_t end = SIZE_MAX;
};

}  // namespace sluice::detail

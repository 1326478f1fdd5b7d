#pragma once

#include <map>
#include <memory_resource>
#include <span>
#include <vector>

#include "memory/arena.hpp"
#include "memory/host_memory.hpp"

namespace sluice::detail {

// The host memory behind the arena of the mirrors. Each tract has a run of the arena, behind a fence.
class Tracts {
 public:
  using Spans = std::pmr::vector<std::span<std::byte>>;

  Tracts(Arena& arena, HostMemory& memory, Lifeline& lifeline) noexcept
      : arena_(arena), memory_(memory), by_offset_(&lifeline) {}

  [[nodiscard]] std::size_t mapped_bytes() const noexcept { return mapped_bytes_; }
  [[nodiscard]] std::byte* address(const Extent& extent) const noexcept {
    const auto& [offset, tract] = *std::prev(by_offset_.upper_bound(extent.offset));
    return tract.data() + (extent.offset - offset);
  }

  // False if the system refuses.
  bool add(std::size_t size_bytes) {
    std::byte* begin = memory_.map_tract(size_bytes);
    if (!begin) return false;
    by_offset_.emplace(arena_.append(size_bytes), std::span(begin, size_bytes));
    mapped_bytes_ += size_bytes;
    return true;
  }

  // These list memory for HostMemory::give_back(). The first takes the empty tracts out of the arena.
  void take_empty(Spans& unused) {
    std::erase_if(by_offset_, [&](const auto& entry) {
      Hole* whole = arena_.holes().find(entry.first, entry.second.size());
      if (!whole) return false;
      mapped_bytes_ -= whole->size_bytes;
      unused.push_back(entry.second);
      arena_.fence_off(*whole);
      return true;
    });
  }
  void list_holes(Spans& unused) const {
    for (const Extent& extent : arena_.extents()) {
      if (!extent.is_hole || extent.earmarked || extent.size_bytes < HostMemory::least_slab_bytes) continue;
      unused.emplace_back(address(extent), extent.size_bytes);
    }
  }

 private:
  Arena& arena_;
  HostMemory& memory_;
  std::pmr::map<std::size_t, std::span<std::byte>> by_offset_;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace sluice::detail

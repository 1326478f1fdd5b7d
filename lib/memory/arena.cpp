#include "memory/arena.hpp"

#include <algorithm>
#include <utility>

#include "sluice/data.hpp"
#include "support/check.hpp"

namespace sluice::detail {

void Arena::reset(std::size_t capacity_bytes, const Zones& zones) {
  ensure(occupants_ == 0, "only an empty arena is reset");
  while (!extents_.empty()) remove(extents_.front());
  capacity_bytes_ = capacity_bytes;
  zones_ = zones;
  if (capacity_bytes > 0) offer(insert_hole(extents_.end(), 0, capacity_bytes));
}

SLUICE_RARE void Arena::resize(std::size_t capacity_bytes, const Zones& zones) {
  std::size_t hole_begin = capacity_bytes_;
  if (!extents_.empty() && extents_.back().is_hole) {
    hole_begin = extents_.back().offset;
    remove(extents_.back());
  }
  ensure(hole_begin <= capacity_bytes, "only a hole is cut off an arena");
  capacity_bytes_ = capacity_bytes;
  zones_ = zones;
  for (Extent& extent : extents_) {
    if (!extent.is_hole) continue;
    holes_.erase(static_cast<Hole&>(extent));
    holes_.insert(static_cast<Hole&>(extent), zones_.of(extent));
  }
  if (hole_begin < capacity_bytes) {
    offer(insert_hole(extents_.end(), hole_begin, capacity_bytes - hole_begin));
  }
}

SLUICE_RARE void Arena::fence_off(Hole& hole) {
  holes_.erase(hole);
  hole.earmarked = true;
  const auto join = [&](Extent& neighbour) {
    if (!neighbour.earmarked) return;
    hole.offset = std::min(hole.offset, neighbour.offset);
    hole.size_bytes += neighbour.size_bytes;
    free_bytes_ += neighbour.size_bytes;
    remove(neighbour);
  };
  const auto position = Extents::s_iterator_to(hole);
  if (position != extents_.begin()) join(*std::prev(position));
  if (std::next(position) != extents_.end()) join(*std::next(position));
}

SLUICE_RARE std::size_t Arena::append(std::size_t size_bytes) {
  Hole& fence = insert_hole(extents_.end(), capacity_bytes_, alignment_bytes);
  holes_.insert(fence, Zones::outside);
  fence_off(fence);
  const std::size_t offset = capacity_bytes_ + alignment_bytes;
  capacity_bytes_ = offset + size_bytes;
  offer(insert_hole(extents_.end(), offset, size_bytes));
  return offset;
}

std::size_t Arena::longest_free_run() const {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const Extent& extent : extents_) {
    run = extent.is_hole ? run + extent.size_bytes : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

Window Arena::earmark(Window window, std::size_t needed_bytes) {
  for_each(window, [&](Extent& extent) {
    ensure(!extent.earmarked, "no byte is earmarked twice");
    extent.earmarked = true;
    if (extent.is_hole) holes_.erase(static_cast<Hole&>(extent));
  });
  if (Extent& first = *window.first; first.is_hole && window.skipped_bytes > 0) {
    const std::size_t skipped_bytes = std::exchange(window.skipped_bytes, 0);
    first.offset += skipped_bytes;
    first.size_bytes -= skipped_bytes;
    free_bytes_ -= skipped_bytes;
    offer(insert_hole(Extents::s_iterator_to(first), first.offset - skipped_bytes, skipped_bytes));
  }
  Extent& last = *window.last;
  const std::size_t spare_bytes = window.size_bytes() - needed_bytes;
  if (last.is_hole && spare_bytes > 0 && spare_bytes < last.size_bytes) {
    last.size_bytes -= spare_bytes;
    free_bytes_ -= spare_bytes;
    offer(insert_hole(std::next(Extents::s_iterator_to(last)), last.end(), spare_bytes));
  }
  return window;
}

SLUICE_RARE void Arena::unmark(Window window) {
  for_each(window, [&](Extent& extent) {
    extent.earmarked = false;
    if (extent.is_hole) offer(static_cast<Hole&>(extent));
  });
}

SLUICE_RARE void Arena::vacate(Extent& occupant) {
  ensure(!occupant.earmarked, "a reservation is cancelled before its copies are dropped");
  const auto after = std::next(Extents::s_iterator_to(occupant));
  remove(occupant);
  offer(insert_hole(after, occupant.offset, occupant.size_bytes));
}

SLUICE_RARE void Arena::trim(Extent& occupant, std::size_t size_bytes) {
  ensure(!occupant.earmarked, "a reservation is cancelled before its copies are trimmed");
  const std::size_t tail_bytes = std::exchange(occupant.size_bytes, size_bytes) - size_bytes;
  offer(insert_hole(std::next(Extents::s_iterator_to(occupant)), occupant.end(), tail_bytes));
}

Hole& Arena::insert_hole(Extents::iterator before, std::size_t offset, std::size_t size_bytes) {
  Hole& hole = spare_holes_.make();
  hole.offset = offset;
  hole.size_bytes = size_bytes;
  hole.is_hole = true;
  extents_.insert(before, hole);
  free_bytes_ += size_bytes;
  return hole;
}

SLUICE_RARE void Arena::offer(Hole& hole) {
  const auto position = Extents::s_iterator_to(hole);
  if (position != extents_.begin()) absorb(hole, *std::prev(position));
  if (std::next(position) != extents_.end()) absorb(hole, *std::next(position));
  holes_.insert(hole, zones_.of(hole));
}

void Arena::absorb(Hole& hole, Extent& neighbour) {
  if (!neighbour.is_hole || neighbour.earmarked) return;
  hole.offset = std::min(hole.offset, neighbour.offset);
  hole.size_bytes += neighbour.size_bytes;
  free_bytes_ += neighbour.size_bytes;
  remove(neighbour);
}

void Arena::remove(Extent& extent) {
  extents_.erase(Extents::s_iterator_to(extent));
  if (!extent.is_hole) {
    --occupants_;
    return;
  }
  auto& hole = static_cast<Hole&>(extent);
  if (!hole.earmarked) holes_.erase(hole);
  free_bytes_ -= hole.size_bytes;
  spare_holes_.destroy(hole);
}

void Arena::audit(std::vector<std::string>& faults) const {
  std::size_t offset = 0;
  std::size_t free_bytes = 0;
  std::size_t offered = 0;
  bool after_offered = false;
  for (const Extent& extent : extents_) {
    const bool is_offered = extent.is_hole && !extent.earmarked;
    if (extent.offset != offset || extent.size_bytes == 0) {
      faults.emplace_back("the extents do not tile the arena");
    }
    if (is_offered && after_offered) faults.emplace_back("two adjacent holes were not merged");
    offset = extent.end();
    free_bytes += extent.is_hole ? extent.size_bytes : 0;
    offered += is_offered ? 1 : 0;
    after_offered = is_offered;
  }
  if (offset != capacity_bytes_) faults.emplace_back("the extents do not add up to the capacity");
  if (free_bytes != free_bytes_) faults.emplace_back("the free bytes are miscounted");
  if (offered != holes_.size()) faults.emplace_back("the index of holes is out of step");
}

}  // namespace sluice::detail

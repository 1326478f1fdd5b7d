#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <vector>

#include "memory/holes.hpp"
#include "support/lifeline.hpp"
#include "support/recycler.hpp"

namespace sluice::detail {

// The layout of one device's pool: extents that tile it exactly. It deals in offsets and never touches
// memory.
class Arena {
 public:
  using Extents = List<Extent, ByAddress>;

  explicit Arena(Lifeline& lifeline) noexcept : spare_holes_(&lifeline) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { reset(0); }

  // The arena must hold nothing but holes.
  void reset(std::size_t capacity_bytes, const Zones& zones = {});

  // Moves its end. What is cut off must be an unmarked hole, and the caller sees to the occupants' zones.
  void resize(std::size_t capacity_bytes, const Zones& zones = {});
  // Takes an unmarked hole out of use for good, as a *fence* that no window crosses. Nothing else may be
  // earmarked.
  void fence_off(Hole& hole);

  [[nodiscard]] std::size_t capacity_bytes() const noexcept { return capacity_bytes_; }
  [[nodiscard]] std::size_t free_bytes() const noexcept { return free_bytes_; }
  [[nodiscard]] std::size_t occupants() const noexcept { return occupants_; }
  [[nodiscard]] std::size_t longest_free_run() const;
  [[nodiscard]] Extents& extents() noexcept { return extents_; }
  [[nodiscard]] const Zones& zones() const noexcept { return zones_; }
  // The unmarked ones.
  [[nodiscard]] Holes& holes() noexcept { return holes_; }

  // Adds a fence, and then a hole of this size. Returns where that begins.
  std::size_t append(std::size_t size_bytes);

  // Earmarks a window, less the parts of holes at its ends that are skipped, or that `needed_bytes` does not
  // reach.
  Window earmark(Window window, std::size_t needed_bytes);
  void unmark(Window window);

  // Turns an unmarked occupant into a hole.
  void vacate(Extent& occupant);
  // The same for its tail.
  void trim(Extent& occupant, std::size_t size_bytes);

  // Calls `visit` for each extent. It may remove the one that it is given.
  template <class Visit>
  static void for_each(Window window, Visit visit) {
    for (auto next = Extents::s_iterator_to(*window.first);;) {
      Extent& extent = *next++;
      const bool last = &extent == window.last;
      visit(extent);
      if (last) return;
    }
  }

  // Empties an earmarked window, passing each old occupant to `evict`. Then `fill` gets a function that
  // places new occupants one after another, and what they leave is a hole.
  template <class Evict, class Fill>
  void refill(Window window, Evict evict, Fill fill) {
    std::size_t offset = window.begin();
    const std::size_t end = window.last->end();
    const auto after = std::next(Extents::s_iterator_to(*window.last));
    for_each(window, [&](Extent& extent) {
      const bool occupied = !extent.is_hole;
      remove(extent);
      if (occupied) evict(extent);
    });
    Hole* skipped = window.skipped_bytes > 0
                        ? &insert_hole(after, offset - window.skipped_bytes, window.skipped_bytes)
                        : nullptr;
    fill([&](Extent& occupant) {
      occupant.offset = offset;
      offset = occupant.end();
      extents_.insert(after, occupant);
      ++occupants_;
    });
    if (skipped) offer(*skipped);
    if (offset < end) offer(insert_hole(after, offset, end - offset));
  }

  void audit(std::vector<std::string>& faults) const;

 private:
  Hole& insert_hole(Extents::iterator before, std::size_t offset, std::size_t size_bytes);
  void offer(Hole& hole);
  void absorb(Hole& hole, Extent& neighbour);
  void remove(Extent& extent);

  Recycler<Hole> spare_holes_;
  Extents extents_;
  Holes holes_;
  std::size_t capacity_bytes_ = 0;
  std::size_t free_bytes_ = 0;
  std::size_t occupants_ = 0;
  Zones zones_;
};

}  // namespace sluice::detail

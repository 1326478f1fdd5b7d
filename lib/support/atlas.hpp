#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "support/boxes.hpp"

namespace sluice::detail {

// What an Atlas lists. Its bounds must not change while it is listed.
struct Spot {
  Cuboid bounds;
};

// Finds the spots whose bounds overlap a cuboid, in a logarithm of steps. If `memory` throws, the atlas can
// only be destroyed.
class Atlas {
 public:
  explicit Atlas(std::pmr::memory_resource* memory);
  Atlas(const Atlas&) = delete;
  Atlas& operator=(const Atlas&) = delete;
  ~Atlas();

  [[nodiscard]] std::size_t size() const noexcept;
  void add(Spot& spot);
  void remove(Spot& spot);

  // These two give snapshots, of the type that was added.
  template <class Listed>
  [[nodiscard]] std::pmr::vector<Listed*> find(const Cuboid& cuboid) const {
    std::pmr::vector<Listed*> found(memory_);
    for (Spot* spot : search(cuboid)) {
      if (spot->bounds.overlap(cuboid)) found.push_back(static_cast<Listed*>(spot));
    }
    return found;
  }
  template <class Listed>
  [[nodiscard]] std::pmr::vector<Listed*> all() const {
    return find<Listed>({{}, {SIZE_MAX, SIZE_MAX, SIZE_MAX}});
  }

  // For things that have a `box`.
  template <class Listed>
  void add(Listed& listed, const Grid& grid) {
    listed.bounds = grid.bounds_of(listed.box);
    add(listed);
  }
  template <class Listed>
  [[nodiscard]] std::pmr::vector<Listed*> find(const Box& box, const Grid& grid) const {
    std::pmr::vector<Listed*> found = find<Listed>(grid.bounds_of(box));
    std::erase_if(found, [&](const Listed* each) { return !grid.overlap(each->box, box); });
    return found;
  }
  template <class Listed>
  void regrid(const Grid& grid) {
    const std::pmr::vector<Listed*> listed = all<Listed>();
    clear();
    for (Listed* each : listed) add(*each, grid);
  }
  void clear();

 private:
  struct Tree;

  // It may find a few too many.
  [[nodiscard]] std::pmr::vector<Spot*> search(const Cuboid& cuboid) const;

  std::pmr::memory_resource* memory_;
  Tree* tree_;
};

// The index of the first box that overlaps an earlier one.
std::optional<std::size_t> first_overlap(std::span<const Box> boxes);

}  // namespace sluice::detail

#pragma once

#include <vector>

#include "parts/claims.hpp"

namespace sluice::detail {

// Writes a claim's haul, which copies only the bytes that are wanted. A source that is mostly wanted travels
// as any datum does. From any other, the slice is first cut where the source lies.
//
// These functions throw std::bad_alloc. What they have added so far is then ended as a haul that failed.
class HaulPlan {
 public:
  using Cells = std::pmr::vector<std::pair<Box, Cell>>;

  HaulPlan(Claim& claim, const Hauler& hauler) noexcept
      : claim_(claim), haul_(claim.haul), family_(claim.member.kin.family), hauler_(hauler) {}

  // The cells of `box` for which `is_wanted` holds.
  template <class IsWanted>
  [[nodiscard]] Cells cells_of(const Box& box, IsWanted is_wanted) const {
    Cells cells(&family_.lifeline());
    family_.for_each_cell(box, [&](const Cuboid& where, const Cell& cell) {
      if (is_wanted(cell)) cells.emplace_back(family_.grid().box_of(where), cell);
    });
    return cells;
  }
  // Whether pieces can be copied into one another there. A haul that has failed once keeps to the host.
  [[nodiscard]] bool can_copy_on(DeviceId device) const noexcept {
    return device != no_device && claim_.gatherings == 0 && hauler_.can_copy_within(device);
  }

  void use(Piece& piece, Haul::Fate fate);
  void add_step(HaulStep::Kind kind, Piece& piece);
  Piece& create(const Box& box, bool is_home, Haul::Fate fate);

  // Copies the cells into a new piece, on `device` if that can be done.
  void fill(Piece& piece, const Cells& cells, DeviceId device);
  // The same for one that may have a value. It is a single task, so a refusal leaves the piece as it was.
  void patch(Piece& piece, const Cells& cells, DeviceId device);
  // Copies the cells, whose authors are temporaries, into the home.
  void store(const Cells& cells);

 private:
  using Slices = std::pmr::vector<Slice>;

  [[nodiscard]] DeviceId place_to_cut(const Piece& source) const noexcept;
  Slices slices_for(const Cells& cells, DeviceId device);
  void slice_home(const Box& box, Slices& slices);
  void add_copy(HaulStep::Kind kind, Piece& piece, std::span<const Slice> slices, DeviceId device);

  Claim& claim_;
  Haul& haul_;
  Family& family_;
  const Hauler& hauler_;
};

}  // namespace sluice::detail

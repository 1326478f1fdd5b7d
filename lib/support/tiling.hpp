#pragma once

#include <memory_resource>

#include "support/atlas.hpp"

namespace sluice::detail {

// Gives each byte of a datum a Value, by *cells* that do not overlap. A cell is only ever cut smaller, so it
// lies within one cuboid of every box that it was set for.
template <class Value>
class Tiling {
 public:
  explicit Tiling(std::pmr::memory_resource* memory, Grid grid = {})
      : memory_(memory), grid_(grid), cells_(memory) {}
  Tiling(const Tiling&) = delete;
  Tiling& operator=(const Tiling&) = delete;
  ~Tiling() {
    for (Cell* cell : cells_.all<Cell>()) memory_.delete_object(cell);
  }

  [[nodiscard]] const Grid& grid() const noexcept { return grid_; }
  [[nodiscard]] std::size_t size() const noexcept { return cells_.size(); }
  void regrid(const Grid& grid) {
    const Grid old = std::exchange(grid_, grid);
    const std::pmr::vector<Cell*> cells = cells_.all<Cell>();
    cells_.clear();
    for (Cell* cell : cells) {
      grid.for_each(old.box_of(cell->bounds), [&](const Cuboid& each) { add(each, cell->value); });
      memory_.delete_object(cell);
    }
  }

  // Calls `visit` with each cell's share of the box, and its value.
  template <class Visit>
  void for_each(const Box& box, Visit visit) const {
    grid_.for_each(box, [&](const Cuboid& cuboid) {
      for (const Cell* cell : cells_.find<Cell>(cuboid)) {
        visit(cell->bounds.overlap(cuboid).value_or(Cuboid{}), cell->value);
      }
    });
  }
  // The same, but the cells are first cut at the box's edges, so `visit` may change the values.
  template <class Visit>
  void change(const Box& box, Visit visit) {
    grid_.for_each(box, [&](const Cuboid& cuboid) {
      for (Cell* cell : cells_.find<Cell>(cuboid)) {
        clip(*cell, cuboid);
        visit(cell->bounds, cell->value);
      }
    });
  }
  // Gives the box one value, after showing `visit` the old ones. The box may have had none.
  template <class Visit>
  void set(const Box& box, const Value& value, Visit visit) {
    grid_.for_each(box, [&](const Cuboid& cuboid) {
      for (Cell* cell : cells_.find<Cell>(cuboid)) {
        clip(*cell, cuboid);
        visit(cell->bounds, cell->value);
        if (cell->bounds == cuboid) return void(cell->value = value);
        cells_.remove(*cell);
        memory_.delete_object(cell);
      }
      add(cuboid, value);
    });
  }

 private:
  struct Cell : Spot {
    Value value;
  };

  void add(const Cuboid& cuboid, const Value& value) {
    cells_.add(*memory_.new_object<Cell>(Cell{{cuboid}, value}));
  }
  // What lies outside the cuboid becomes cells of its own: whole planes first, and then whole rows.
  void clip(Cell& cell, const Cuboid& cuboid) {
    if (cuboid.contains(cell.bounds)) return;
    cells_.remove(cell);
    for (std::size_t axis = Cuboid::axes; axis-- > 0;) {
      if (Cuboid before = cell.bounds; before.begin[axis] < cuboid.begin[axis]) {
        before.end[axis] = cell.bounds.begin[axis] = cuboid.begin[axis];
        add(before, cell.value);
      }
      if (Cuboid after = cell.bounds; after.end[axis] > cuboid.end[axis]) {
        after.begin[axis] = cell.bounds.end[axis] = cuboid.end[axis];
        add(after, cell.value);
      }
    }
    cells_.add(cell);
  }

  std::pmr::polymorphic_allocator<> memory_;
  Grid grid_;
  Atlas cells_;
};

}  // namespace sluice::detail

// The geometry of parts. A Box names bytes by strides. A Grid folds a datum into rows and planes, where most
// boxes are one Cuboid, which can be indexed and cut.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "sluice/data.hpp"

namespace sluice::detail {

// What is wrong with `box` as a part of a datum of this size, if anything.
std::optional<std::string> fault_of(const Box& box, std::size_t whole_bytes);
// With the pitches filled in that the caller may leave out. The rest of this file takes only such boxes.
Box completed(Box box) noexcept;
// The same bytes in the fewest dimensions, so that boxes of the same bytes are equal.
Box collapsed(Box box) noexcept;

inline Box range_box(std::size_t offset_bytes, std::size_t size_bytes) noexcept {
  return completed({offset_bytes, size_bytes});
}
constexpr std::size_t end_of(const Box& box) noexcept {
  return box.offset_bytes + (box.planes - 1) * box.plane_pitch_bytes + (box.rows - 1) * box.pitch_bytes +
         box.row_bytes;
}
constexpr bool is_range(const Box& box) noexcept {
  return end_of(box) - box.offset_bytes == box.size_bytes();
}
inline Box plane_of(const Box& box, std::size_t plane) noexcept {
  return completed(
      {box.offset_bytes + plane * box.plane_pitch_bytes, box.row_bytes, box.rows, box.pitch_bytes});
}

// Where `inner` lies once `outer` has been packed, and then laid out in rows as `layout` says. Its rows and
// planes must come out evenly spaced.
Box located(const Box& inner, const Box& outer, const Pitched& layout = {}) noexcept;

// Columns, rows and planes, each from a beginning up to an end.
struct Cuboid {
  static constexpr std::size_t axes = 3;

  [[nodiscard]] std::size_t size_bytes() const noexcept {
    return (end[0] - begin[0]) * (end[1] - begin[1]) * (end[2] - begin[2]);
  }
  [[nodiscard]] std::optional<Cuboid> overlap(const Cuboid& other) const noexcept;
  [[nodiscard]] bool contains(const Cuboid& other) const noexcept { return overlap(other) == other; }
  bool operator==(const Cuboid&) const = default;

  std::array<std::size_t, axes> begin = {};
  std::array<std::size_t, axes> end = {};
};

// The first box with gaps sets the pitch, and the first with planes their height. Boxes with other pitches
// are taken row by row.
class Grid {
 public:
  Grid() noexcept = default;
  explicit Grid(std::size_t pitch_bytes) noexcept : pitch_bytes_(pitch_bytes) {}

  [[nodiscard]] Grid fitted_to(const Box& box) const noexcept;
  bool operator==(const Grid&) const = default;

  // Null unless the box is a single cuboid.
  [[nodiscard]] std::optional<Cuboid> cuboid_of(const Box& box) const noexcept;
  [[nodiscard]] Box box_of(const Cuboid& cuboid) const noexcept;
  [[nodiscard]] Cuboid bounds_of(const Box& box) const noexcept;
  [[nodiscard]] bool overlap(const Box& a, const Box& b) const noexcept;
  // Only where located() can then be used.
  [[nodiscard]] bool encloses(const Box& outer, const Box& inner) const noexcept;

  // Calls `visit` with the cuboids that make up the box.
  template <class Visit>
  void for_each(const Box& box, Visit visit) const {
    if (const std::optional<Cuboid> whole = cuboid_of(box)) return visit(*whole);
    const Box flat = collapsed(box);
    for (std::size_t plane = 0; plane < flat.planes; ++plane) {
      const Box sheet = plane_of(flat, plane);
      if (const std::optional<Cuboid> whole = cuboid_of(sheet)) {
        visit(*whole);
        continue;
      }
      for (std::size_t row = 0; row < sheet.rows; ++row) {
        std::size_t begin = sheet.offset_bytes + row * sheet.pitch_bytes;
        for (const std::size_t end = begin + sheet.row_bytes; begin < end;) {
          const Cuboid next = first_of_range(begin, end);
          begin += next.size_bytes();
          visit(next);
        }
      }
    }
  }

 private:
  static constexpr std::size_t unbounded = std::size_t{1} << 57U;

  [[nodiscard]] std::array<std::size_t, Cuboid::axes> point_at(std::size_t offset) const noexcept;
  [[nodiscard]] std::size_t plane_pitch_bytes() const noexcept {
    return plane_rows_ == unbounded ? unbounded : pitch_bytes_ * plane_rows_;
  }
  // The largest cuboid that a range begins with.
  [[nodiscard]] Cuboid first_of_range(std::size_t begin, std::size_t end) const noexcept;

  std::size_t pitch_bytes_ = unbounded;
  std::size_t plane_rows_ = unbounded;
};

}  // namespace sluice::detail

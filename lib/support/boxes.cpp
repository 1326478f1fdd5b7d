#include "support/boxes.hpp"

#include <fmt/format.h>

namespace sluice::detail {
namespace {

// The end of `count` things of `each_bytes`, or SIZE_MAX if that is past `most_bytes`.
std::size_t reach(std::size_t each_bytes, std::size_t count, std::size_t pitch_bytes,
                  std::size_t most_bytes) noexcept {
  if (each_bytes > most_bytes || (count > 1 && pitch_bytes > (most_bytes - each_bytes) / (count - 1))) {
    return SIZE_MAX;
  }
  return each_bytes + (count - 1) * pitch_bytes;
}

// The box's first byte at `offset` or after it, or SIZE_MAX.
std::size_t first_from(const Box& box, std::size_t offset) noexcept {
  if (offset <= box.offset_bytes) return box.offset_bytes;
  if (offset >= end_of(box)) return SIZE_MAX;
  const std::size_t plane = box.planes > 1 ? (offset - box.offset_bytes) / box.plane_pitch_bytes : 0;
  const Box sheet = plane_of(box, plane);
  if (offset >= end_of(sheet)) return sheet.offset_bytes + box.plane_pitch_bytes;
  const std::size_t column = (offset - sheet.offset_bytes) % sheet.pitch_bytes;
  return column < box.row_bytes ? offset : offset - column + sheet.pitch_bytes;
}

std::size_t packed_offset(const Box& box, std::size_t offset) noexcept {
  offset -= box.offset_bytes;
  const std::size_t plane = box.planes > 1 ? offset / box.plane_pitch_bytes : 0;
  offset -= plane * box.plane_pitch_bytes;
  const std::size_t row = box.rows > 1 ? offset / box.pitch_bytes : 0;
  return (plane * box.rows + row) * box.row_bytes + offset - row * box.pitch_bytes;
}

}  // namespace

std::optional<std::string> fault_of(const Box& box, std::size_t whole_bytes) {
  if (box.row_bytes == 0 || box.rows == 0 || box.planes == 0) return "is empty";
  if (box.rows > 1 && box.pitch_bytes < box.row_bytes) {
    return fmt::format("has rows of {} bytes that are only {} apart", box.row_bytes, box.pitch_bytes);
  }
  const std::size_t plane_bytes = reach(box.row_bytes, box.rows, box.pitch_bytes, whole_bytes);
  if (box.planes > 1 && plane_bytes != SIZE_MAX && box.plane_pitch_bytes < plane_bytes) {
    return fmt::format("has planes that span {} bytes and are only {} apart", plane_bytes,
                       box.plane_pitch_bytes);
  }
  const std::size_t span_bytes = reach(plane_bytes, box.planes, box.plane_pitch_bytes, whole_bytes);
  if (span_bytes == SIZE_MAX || box.offset_bytes > whole_bytes - span_bytes) {
    return fmt::format("begins at byte {} and does not end within the {} bytes of its whole",
                       box.offset_bytes, whole_bytes);
  }
  return std::nullopt;
}

// A face of one row to a plane may still say what the rows' pitch is.
Box completed(Box box) noexcept {
  if (box.rows == 1 && box.planes == 1) {
    box.pitch_bytes = box.row_bytes;
  } else if (box.rows == 1 && (box.pitch_bytes < box.row_bytes || box.pitch_bytes > box.plane_pitch_bytes)) {
    box.pitch_bytes = box.plane_pitch_bytes;
  }
  if (box.planes == 1) box.plane_pitch_bytes = box.rows * box.pitch_bytes;
  return box;
}

Box collapsed(Box box) noexcept {
  if (box.pitch_bytes == box.row_bytes) box.row_bytes *= std::exchange(box.rows, 1);
  if (box.rows == 1) box.pitch_bytes = box.plane_pitch_bytes;
  if (box.plane_pitch_bytes == box.rows * box.pitch_bytes) box.rows *= std::exchange(box.planes, 1);
  if (box.pitch_bytes == box.row_bytes) box.row_bytes *= std::exchange(box.rows, 1);
  return completed(box);
}

Box located(const Box& inner, const Box& outer, const Pitched& layout) noexcept {
  const auto at = [&](std::size_t step_bytes) {
    const std::size_t packed = packed_offset(outer, inner.offset_bytes + step_bytes);
    if (layout.rows <= 1) return packed;
    return packed / layout.row_bytes * layout.pitch_bytes + packed % layout.row_bytes;
  };
  Box found = inner;
  found.offset_bytes = at(0);
  found.pitch_bytes = inner.rows > 1 ? at(inner.pitch_bytes) - at(0) : inner.row_bytes;
  found.plane_pitch_bytes =
      inner.planes > 1 ? at(inner.plane_pitch_bytes) - at(0) : inner.rows * found.pitch_bytes;
  return found;
}

std::optional<Cuboid> Cuboid::overlap(const Cuboid& other) const noexcept {
  Cuboid shared;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    shared.begin[axis] = std::max(begin[axis], other.begin[axis]);
    shared.end[axis] = std::min(end[axis], other.end[axis]);
    if (shared.begin[axis] >= shared.end[axis]) return std::nullopt;
  }
  return shared;
}

Grid Grid::fitted_to(const Box& box) const noexcept {
  Grid fitted = *this;
  if (is_range(box)) return fitted;
  if (pitch_bytes_ == unbounded) fitted.pitch_bytes_ = box.pitch_bytes;
  const std::size_t rows = box.plane_pitch_bytes / fitted.pitch_bytes_;
  if (plane_rows_ == unbounded && box.planes > 1 && rows > 1 &&
      box.plane_pitch_bytes % fitted.pitch_bytes_ == 0) {
    fitted.plane_rows_ = rows;
  }
  return fitted;
}

std::array<std::size_t, Cuboid::axes> Grid::point_at(std::size_t offset) const noexcept {
  const std::size_t row = offset / pitch_bytes_;
  return {offset % pitch_bytes_, row % plane_rows_, row / plane_rows_};
}

Cuboid Grid::first_of_range(std::size_t begin, std::size_t end) const noexcept {
  const auto [column, row, plane] = point_at(begin);
  const std::size_t size_bytes = end - begin;
  if (column > 0 || size_bytes < pitch_bytes_) {
    return {{column, row, plane}, {std::min(pitch_bytes_, column + size_bytes), row + 1, plane + 1}};
  }
  const std::size_t rows = size_bytes / pitch_bytes_;
  if (row > 0 || rows < plane_rows_) {
    return {{0, row, plane}, {pitch_bytes_, std::min(plane_rows_, row + rows), plane + 1}};
  }
  return {{0, 0, plane}, {pitch_bytes_, plane_rows_, plane + rows / plane_rows_}};
}

// The cuboid from the first byte to the last is the box if it has the box's strides.
std::optional<Cuboid> Grid::cuboid_of(const Box& box) const noexcept {
  Cuboid corners{point_at(box.offset_bytes), point_at(end_of(box) - 1)};
  for (std::size_t axis = 0; axis < Cuboid::axes; ++axis) {
    if (corners.end[axis]++ < corners.begin[axis]) return std::nullopt;
  }
  return collapsed(box_of(corners)) == collapsed(box) ? std::optional(corners) : std::nullopt;
}

Box Grid::box_of(const Cuboid& cuboid) const noexcept {
  const auto& [begin, end] = cuboid;
  return completed({begin[0] + pitch_bytes_ * (begin[1] + plane_rows_ * begin[2]), end[0] - begin[0],
                    end[1] - begin[1], pitch_bytes_, end[2] - begin[2], plane_pitch_bytes()});
}

Cuboid Grid::bounds_of(const Box& box) const noexcept {
  Cuboid bounds{{SIZE_MAX, SIZE_MAX, SIZE_MAX}, {}};
  for_each(box, [&](const Cuboid& each) {
    for (std::size_t axis = 0; axis < Cuboid::axes; ++axis) {
      bounds.begin[axis] = std::min(bounds.begin[axis], each.begin[axis]);
      bounds.end[axis] = std::max(bounds.end[axis], each.end[axis]);
    }
  });
  return bounds;
}

bool Grid::overlap(const Box& a, const Box& b) const noexcept {
  const std::optional<Cuboid> first = cuboid_of(a);
  const std::optional<Cuboid> second = cuboid_of(b);
  if (first && second) return first->overlap(*second).has_value();
  // Each skips to where the other goes on, so this takes no more steps than the one with fewer rows has.
  for (std::size_t offset = first_from(a, 0); offset != SIZE_MAX;) {
    const std::size_t in_other = first_from(b, offset);
    offset = first_from(a, in_other);
    if (offset == in_other) return offset != SIZE_MAX;
  }
  return false;
}

bool Grid::encloses(const Box& outer, const Box& inner) const noexcept {
  if (is_range(outer)) return outer.offset_bytes <= inner.offset_bytes && end_of(inner) <= end_of(outer);
  const std::optional<Cuboid> around = cuboid_of(outer);
  const std::optional<Cuboid> within = cuboid_of(inner);
  // The same bytes can be cut into rows in other ways than the grid's, which need not come out even.
  const bool has_its_rows = is_range(inner) || inner.rows == 1 || inner.pitch_bytes % pitch_bytes_ == 0;
  return around && within && has_its_rows && around->contains(*within);
}

}  // namespace sluice::detail

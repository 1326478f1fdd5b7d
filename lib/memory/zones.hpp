#pragma once

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>

#include "memory/extent.hpp"

namespace sluice::detail {

// Where an extent lies among the ranges that a pool sets apart: inside one of them, outside all of them, or
// astride a border.
using Zone = std::uint8_t;

class Zones {
 public:
  static constexpr std::size_t most_ranges = 64;
  static constexpr Zone outside = 0;
  static constexpr Zone astride = 1;
  static constexpr Zone inside(std::size_t range) noexcept { return static_cast<Zone>(range + 2); }

  // The ranges must not overlap. They are numbered as they are added.
  void add(const Range& range) {
    const Zone zone = inside(ranges_.size());
    ranges_.push_back(range);
    if (range.size_bytes() > 0) by_address_.insert(first_ending_after(range.begin), zone);
  }

  // For a zone that is inside a range.
  [[nodiscard]] const Range& range(Zone zone) const noexcept { return ranges_[zone - inside(0)]; }

  [[nodiscard]] Zone of(const Extent& extent) const noexcept {
    const auto found = first_ending_after(extent.offset);
    if (found == by_address_.end() || !range(*found).touches(extent)) return outside;
    return range(*found).contains(extent) ? *found : astride;
  }

 private:
  using Order = boost::container::static_vector<Zone, most_ranges>;

  [[nodiscard]] Order::const_iterator first_ending_after(std::size_t offset) const noexcept {
    return std::partition_point(by_address_.begin(), by_address_.end(),
                                [&](Zone zone) { return range(zone).end <= offset; });
  }

  boost::container::static_vector<Range, most_ranges> ranges_;
  Order by_address_;  // Those that are not empty.
};

}  // namespace sluice::detail

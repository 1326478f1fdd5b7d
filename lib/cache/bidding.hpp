#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>

#include "cache/policy.hpp"

namespace sluice::detail {

// Which copies a search may evict. It never takes one that is earmarked, kept for a reservation, or held by
// the caller.
struct Reach {
  bool in_use = false;         // Copies with no next use, whose work is still running.
  bool only_idle = false;      // Spares all whose work is running, and applies `beyond` to all.
  bool only_unhinted = false;  // Spares all that have a next use, or whose work is running.
  bool stuck = false;          // Copies whose write-back was given up.
  bool is_thorough = false;    // It must find a window if there is one.
  std::uint64_t beyond = 0;    // Spares copies with a next use no farther off than this.
  Territory territory = {};

  [[nodiscard]] bool covers(const Extent& extent, Moment now) const noexcept {
    if (extent.earmarked || !territory.range.touches(extent)) return false;
    if (extent.is_hole) return true;
    const auto& copy = static_cast<const Copy&>(extent);
    if (copy.kept > 0 || copy.holds > 0 || (copy.is_stuck() && !stuck)) return false;
    if (!territory.includes(copy.tenant, copy.zone)) return false;
    if (only_unhinted) return copy.anchors == 0 && !copy.is_hinted;
    if (only_idle) return copy.anchors == 0 && distance(copy, now) > beyond;
    return copy.is_hinted ? beyond == 0 || distance(copy, now) > beyond : copy.anchors == 0 || in_use;
  }
};

// Keeps the cheapest of the windows that it is shown.
class Bidding {
 public:
  using Iterator = Arena::Extents::iterator;

  Bidding(Arena& arena, std::size_t size_bytes, const Reach& reach, Moment now) noexcept
      : extents_(arena.extents()), size_bytes_(size_bytes), reach_(reach), now_(now) {}

  void everywhere() { slide(extents_.begin(), extents_.end(), false); }
  // Returns whether there was a window.
  bool first_between(Iterator first, Iterator end) {
    slide(first, end, true);
    return best_.has_value();
  }
  // Most seeds have a dear neighbour on each side, and are dismissed with no more than a look at those.
  void around(Extent& seed, Price own) {
    if (own >= best_price_) return;
    if (seed.size_bytes >= size_bytes_ && reach_.territory.range.contains(seed)) {
      best_ = {&seed, &seed};
      best_price_ = own;
      return;
    }
    auto first = Arena::Extents::s_iterator_to(seed);
    auto end = std::next(first);
    for (Price sum = own; seed.end() - first->offset < size_bytes_ && first != extents_.begin(); --first) {
      if (!may_add(*std::prev(first), sum)) break;
    }
    for (Price sum = own; end != extents_.end() && end->offset - seed.offset < size_bytes_; ++end) {
      if (!may_add(*end, sum)) break;
    }
    if (std::prev(end)->end() - first->offset >= size_bytes_) slide(first, end, false);
  }

  [[nodiscard]] const std::optional<Window>& best() const noexcept { return best_; }
  [[nodiscard]] Price best_price() const noexcept { return best_price_; }

 private:
  bool may_add(const Extent& extent, Price& sum) const noexcept {
    if (!reach_.covers(extent, now_)) return false;
    sum += price_of(extent);
    return sum < best_price_;
  }
  [[nodiscard]] Price price_of(const Extent& extent) const noexcept {
    return extent.is_hole ? 0 : price(rate_of(static_cast<const Copy&>(extent), now_), extent.size_bytes);
  }
  [[nodiscard]] std::size_t end_of(const Extent& extent) const noexcept {
    return std::min(extent.end(), reach_.territory.range.end);
  }

  // For each last extent, prices the shortest window that is large enough.
  SLUICE_RARE void slide(Iterator first, Iterator end, bool takes_any) {
    Price sum = 0;
    for (Iterator last = first; last != end; ++last) {
      Price own = 0;
      if (!may_add(*last, own)) {
        first = std::next(last);
        sum = 0;
        continue;
      }
      sum += own;
      while (end_of(*last) - end_of(*first) >= size_bytes_) sum -= price_of(*first++);
      const std::size_t begin = std::max(first->offset, reach_.territory.range.begin);
      if (end_of(*last) - begin >= size_bytes_ && sum < best_price_) {
        best_ = {&*first, &*last, begin - first->offset};
        best_price_ = sum;
        if (takes_any) return;
      }
    }
  }

  Arena::Extents& extents_;
  std::size_t size_bytes_;
  const Reach& reach_;
  Moment now_;
  std::optional<Window> best_;
  Price best_price_ = ~Price{0};
};

}  // namespace sluice::detail

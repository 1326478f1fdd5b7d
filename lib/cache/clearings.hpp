#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

#include "cache/copy.hpp"

namespace sluice::detail {

// The runs between the copies that the caller holds. Every window lies in one of them, so they tell at once
// whether grants leave room for a request, and where.
//
// Few programs ever need to ask. So the index is made for the first question, and is dropped when keeping it
// up since the last one has cost as much as making it again would.
class Clearings {
 public:
  Clearings(Arena& arena, Lifeline& lifeline) noexcept : arena_(arena), held_(&lifeline), runs_(&lifeline) {}

  [[nodiscard]] bool is_kept() const noexcept { return changes_left_ > 0; }
  // These two are for while it is kept.
  void note_held(Copy& copy);
  void note_unheld(const Copy& copy);
  void drop() noexcept;

  // Gives `search` the first and the end of the extents of each clearing of at least `size_bytes`, widest
  // first, until it returns true.
  template <class Search>
  void search(std::size_t size_bytes, Search search) {
    keep();
    for (auto run = runs_.rbegin(); run != runs_.rend() && run->first >= size_bytes; ++run) {
      const auto after = held_.lower_bound(run->second);
      const auto first =
          after == held_.begin() ? arena_.extents().begin() : std::next(position(std::prev(after)));
      if (search(first, position(after))) return;
    }
  }
  [[nodiscard]] std::size_t widest_bytes() {
    keep();
    return runs_.rbegin()->first;
  }
  // Whether they have room for `count` windows of this size.
  [[nodiscard]] bool hold(std::size_t count, std::size_t size_bytes);

 private:
  using Held = std::pmr::map<std::size_t, Copy*>;   // By offset.
  using Run = std::pair<std::size_t, std::size_t>;  // Its size, and where it begins.

  void keep();
  void count_change() noexcept;
  [[nodiscard]] Run run_before(Held::const_iterator held) const noexcept;
  [[nodiscard]] Arena::Extents::iterator position(Held::const_iterator held) const noexcept {
    return held == held_.end() ? arena_.extents().end() : Arena::Extents::s_iterator_to(*held->second);
  }

  Arena& arena_;
  std::size_t changes_left_ = 0;
  Held held_;
  std::pmr::set<Run> runs_;
};

}  // namespace sluice::detail

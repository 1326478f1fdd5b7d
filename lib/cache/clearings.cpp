#include "cache/clearings.hpp"

#include <iterator>

namespace sluice::detail {

SLUICE_RARE void Clearings::note_held(Copy& copy) {
  if (!copy.in_pool()) return;
  const auto after = held_.lower_bound(copy.offset);
  runs_.erase(run_before(after));
  runs_.insert(run_before(held_.emplace_hint(after, copy.offset, &copy)));
  runs_.insert(run_before(after));
  count_change();
}

SLUICE_RARE void Clearings::note_unheld(const Copy& copy) {
  if (!copy.in_pool()) return;
  const auto held = held_.find(copy.offset);
  runs_.erase(run_before(held));
  runs_.erase(run_before(std::next(held)));
  runs_.insert(run_before(held_.erase(held)));
  count_change();
}

SLUICE_RARE bool Clearings::hold(std::size_t count, std::size_t size_bytes) {
  keep();
  std::size_t found = 0;
  for (auto run = runs_.rbegin(); run != runs_.rend() && run->first >= size_bytes && found < count; ++run) {
    found += run->first / size_bytes;
  }
  return found >= count;
}

void Clearings::drop() noexcept {
  changes_left_ = 0;
  held_.clear();
  runs_.clear();
}

SLUICE_RARE void Clearings::keep() {
  if (std::exchange(changes_left_, arena_.occupants() + 1) > 0) return;
  for (Extent& extent : arena_.extents()) {
    if (extent.is_hole || static_cast<Copy&>(extent).holds == 0) continue;
    runs_.insert(run_before(held_.emplace_hint(held_.end(), extent.offset, &static_cast<Copy&>(extent))));
  }
  runs_.insert(run_before(held_.end()));
}

void Clearings::count_change() noexcept {
  if (--changes_left_ == 0) drop();
}

Clearings::Run Clearings::run_before(Held::const_iterator held) const noexcept {
  const std::size_t begin = held == held_.begin() ? 0 : std::prev(held)->second->end();
  const std::size_t end = held == held_.end() ? arena_.capacity_bytes() : held->first;
  return {end - begin, begin};
}

}  // namespace sluice::detail

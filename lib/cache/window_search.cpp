#include "cache/window_search.hpp"

#include <iterator>

namespace sluice::detail {
namespace {

// Up to this many copies, every window is priced. Beyond it, only those around the best victims are.
constexpr std::size_t exhaustive_limit = 2048;
constexpr int seeds = 16;

class Search {
 public:
  Search(Arena& arena, std::size_t size_bytes, const Reach& reach, Moment now) noexcept
      : extents_(arena.extents()), size_bytes_(size_bytes), reach_(reach), now_(now) {}

  void everywhere() { slide(extents_.begin(), extents_.end()); }

  void around(Extent& seed) {
    auto first = Arena::Extents::s_iterator_to(seed);
    auto end = std::next(first);
    while (first != extents_.begin() && seed.end() - first->offset < size_bytes_) --first;
    while (end != extents_.end() && end->offset - seed.offset < size_bytes_) ++end;
    slide(first, end);
  }

  [[nodiscard]] const std::optional<Window>& best() const noexcept { return best_; }

 private:
  using Iterator = Arena::Extents::iterator;

  [[nodiscard]] Price price_of(const Extent& extent) const noexcept {
    return extent.is_hole ? 0 : price(static_cast<const Copy&>(extent), now_);
  }

  [[nodiscard]] std::size_t end_of(const Extent& extent) const noexcept {
    return std::min(extent.end(), reach_.territory.range.end);
  }

  // For each last extent, prices the shortest window that is large enough.
  SLUICE_RARE void slide(Iterator first, Iterator end) {
    Price sum = 0;
    for (Iterator last = first; last != end; ++last) {
      if (!reach_.covers(*last, now_)) {
        first = std::next(last);
        sum = 0;
        continue;
      }
      sum += price_of(*last);
      while (end_of(*last) - end_of(*first) >= size_bytes_) sum -= price_of(*first++);
      const std::size_t begin = std::max(first->offset, reach_.territory.range.begin);
      if (end_of(*last) - begin >= size_bytes_ && (!best_ || sum < best_price_)) {
        best_ = {&*first, &*last, begin - first->offset};
        best_price_ = sum;
      }
    }
  }

  Arena::Extents& extents_;
  std::size_t size_bytes_;
  const Reach& reach_;
  Moment now_;
  std::optional<Window> best_;
  Price best_price_ = 0;
};

}  // namespace

std::optional<Window> cheapest_window(Arena& arena, Residency& residency, std::size_t size_bytes,
                                      const Reach& reach, Moment now) {
  const Range& range = reach.territory.range;
  Extent* fit = arena.best_fit(size_bytes);
  if (fit && range.contains(*fit)) return Window{fit, fit};

  Victims victims(residency, now);
  const auto next_victim = [&] {
    Copy* victim = victims.next();
    while (victim && !reach.covers(*victim, now)) victim = victims.next();
    return victim;
  };
  // With tiles of one size, the best victim is the answer.
  Copy* victim = next_victim();
  if (!fit && victim && victim->size_bytes == size_bytes && range.contains(*victim)) {
    return Window{victim, victim};
  }

  Search search(arena, size_bytes, reach, now);
  if (arena.occupants() > exhaustive_limit) {
    if (Extent* hole = arena.largest_hole()) search.around(*hole);
    for (int seed = 0; victim && seed < seeds; ++seed, victim = next_victim()) search.around(*victim);
  }
  if (!search.best()) search.everywhere();
  return search.best();
}

}  // namespace sluice::detail

#include "cache/window_search.hpp"

#include <algorithm>
#include <iterator>

namespace sluice::detail {
namespace {

// Pricing every window saves traffic, so it may take up to about a fifth of the time that the transfer will.
// The seeds' windows cost about as much as 128 copies do.
std::size_t copies_worth_pricing(std::size_t size_bytes) noexcept {
  constexpr std::size_t bytes_for_each_copy = 4 * KiB;
  return std::clamp<std::size_t>(size_bytes / bytes_for_each_copy, 128, 2048);
}

}  // namespace

// Keeps the cheapest of the windows that it is shown.
class WindowSearch::Bidding {
 public:
  Bidding(Arena& arena, std::size_t size_bytes, const Reach& reach, Moment now) noexcept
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

std::optional<Window> WindowSearch::cheapest(std::size_t size_bytes) {
  const Range& range = reach_.territory.range;
  Extent* fit = arena_.best_fit(size_bytes);
  if (fit && range.contains(*fit)) return Window{fit, fit};

  seeds_.erase(std::remove_if(seeds_.begin(), seeds_.end(), [](const Copy* each) { return each->earmarked; }),
               seeds_.end());
  // With tiles of one size, the best victim is the answer.
  Copy* best = seed(0);
  if (!fit && best && best->size_bytes == size_bytes && range.contains(*best)) return Window{best, best};
  return price_windows(size_bytes);
}

Copy* WindowSearch::seed(std::size_t index) {
  if (!victims_) victims_.emplace(residency_, now_, reach_.beyond);
  while (seeds_.size() <= index) {
    Copy* victim = victims_->next();
    if (!victim) return nullptr;
    if (reach_.covers(*victim, now_)) seeds_.push_back(victim);
  }
  return seeds_[index];
}

// A request must find a window if there is one, so when the seeds give none it looks everywhere. A guess need
// not.
std::optional<Window> WindowSearch::price_windows(std::size_t size_bytes) {
  constexpr std::size_t enough_seeds = 16;
  Bidding bidding(arena_, size_bytes, reach_, now_);
  if (arena_.occupants() > copies_worth_pricing(size_bytes)) {
    if (Extent* hole = arena_.largest_hole()) bidding.around(*hole);
    for (std::size_t index = 0; index < (bidding.best() ? enough_seeds : most_seeds); ++index) {
      Copy* victim = seed(index);
      if (!victim) break;
      bidding.around(*victim);
    }
    if (bidding.best() || reach_.beyond > 0) return bidding.best();
  }
  bidding.everywhere();
  return bidding.best();
}

}  // namespace sluice::detail

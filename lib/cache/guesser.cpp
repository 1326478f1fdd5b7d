#include "cache/guesser.hpp"

#include <algorithm>
#include <vector>

namespace sluice::detail {

SLUICE_RARE void Guesser::wake(const Copy& victim) noexcept try {
  if (!duel_) duel_.emplace(arena_.capacity_bytes());
  duel_->remember(victim);
} catch (const std::bad_alloc&) {
  sleep();
}

// The shadows start as the pool is, so that a loop's second pass already shows its gaps.
SLUICE_RARE void Guesser::begin() {
  std::vector<const Copy*> residents;
  for (const Extent& extent : arena_.extents()) {
    if (!extent.is_hole && !static_cast<const Copy&>(extent).is_hinted) {
      residents.push_back(&static_cast<const Copy&>(extent));
    }
  }
  std::ranges::sort(residents, {}, [](const Copy* copy) { return std::pair(copy->last_use, copy->offset); });
  for (const Copy* copy : residents) duel_->seat(*copy);
  has_begun_ = true;
}

}  // namespace sluice::detail

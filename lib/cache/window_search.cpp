#include "cache/window_search.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

// How many seeds are priced, with a window in hand and without.
constexpr std::size_t enough_seeds = 8;
constexpr std::size_t most_seeds = 64;
// However good the reason, no search prices more copies than this.
constexpr std::size_t most_copies = 512;

// Pricing a few copies costs no more than finding seeds does. And a pool holds only a few windows that are a
// large share of it, so each is a choice that matters.
bool is_worth_pricing_all(const Arena& arena, std::size_t size_bytes) noexcept {
  constexpr std::size_t few = 64;
  return arena.occupants() <= (size_bytes >= arena.capacity_bytes() / few ? most_copies : few);
}

// The more of a rack's copies a window takes, the less one old copy says about its price.
std::size_t seeds_worth_taking(std::size_t least_bytes, std::size_t size_bytes) noexcept {
  if (size_bytes / 2 < least_bytes) return enough_seeds;
  return size_bytes / 16 < least_bytes ? 2 : 1;
}

}  // namespace

std::optional<Window> WindowSearch::cheapest(std::size_t size_bytes) {
  if (const std::optional<Window> hole = hole_for(size_bytes)) return hole;
  Clearings& clearings = residency_.clearings();
  if (clearings.is_kept() && clearings.widest_bytes() < size_bytes) return std::nullopt;

  // With tiles of one size, the best victim is the answer.
  Seeds& seeds = seeds_from_the_start();
  const Seeds::Head* best = seeds.farthest();
  if (best && best->copy->size_bytes == size_bytes && reach_.territory.range.contains(*best->copy)) {
    return Window{best->copy, best->copy};
  }
  if (!best && !reach_.in_use) return std::nullopt;

  Bidding bidding(arena_, size_bytes, reach_, now_);
  if (!is_worth_pricing_all(arena_, size_bytes)) {
    price_around_holes(bidding);
    price_around_seeds(bidding, seeds, size_bytes);
    if (bidding.best()) return bidding.best();
  }
  if (arena_.occupants() <= most_copies) {
    bidding.everywhere();
  } else if (reach_.is_thorough) {
    clearings.search(size_bytes, [&](auto first, auto end) { return bidding.first_between(first, end); });
  }
  return bidding.best();
}

std::optional<Window> WindowSearch::hole_for(std::size_t size_bytes) {
  const Territory& territory = reach_.territory;
  Holes& holes = arena_.holes();
  if (Hole* fit = territory.zone ? holes.best_fit(size_bytes, *territory.zone) : holes.best_fit(size_bytes)) {
    return Window{fit, fit};
  }
  if (!territory.zone) return std::nullopt;
  std::optional<Window> found;
  holes.for_each_astride(territory.range, [&](Hole& hole) {
    const Range inside = territory.range.overlap(hole);
    if (inside.size_bytes() >= size_bytes) found = {&hole, &hole, inside.begin - hole.offset};
  });
  return found;
}

WindowSearch::Seeds& WindowSearch::seeds_from_the_start() {
  if (!seeds_) return seeds_.emplace(residency_.racks(), reach_.territory, now_, reach_);
  seeds_->rewind();
  return *seeds_;
}

void WindowSearch::price_around_holes(Bidding& bidding) {
  const Territory& territory = reach_.territory;
  Holes& holes = arena_.holes();
  if (Hole* largest = territory.zone ? holes.largest(*territory.zone) : holes.largest()) {
    bidding.around(*largest, 0);
  }
  if (territory.zone) holes.for_each_astride(territory.range, [&](Hole& hole) { bidding.around(hole, 0); });
}

// Seeds come in order, so a window that has none of those so far costs at least what the next one's bytes do.
// It stops when that would save less than a third.
void WindowSearch::price_around_seeds(Bidding& bidding, Seeds& seeds, std::size_t size_bytes) const {
  for (std::size_t priced = 0; priced < (bidding.best() ? enough_seeds : most_seeds);) {
    Seeds::Head* head = seeds.farthest();
    if (!head) return;
    const std::uint64_t rate = rate_of(*head->copy, now_);
    if (price(rate + rate / 2, size_bytes) >= bidding.best_price()) return;
    const bool is_too_large = price(rate, head->least_bytes()) >= bidding.best_price();
    if (!is_too_large) {
      bidding.around(*head->copy, price(rate, head->copy->size_bytes));
      ++priced;
    }
    if (is_too_large ||
        (bidding.best() && head->taken() >= seeds_worth_taking(head->least_bytes(), size_bytes))) {
      head->stop();
    } else {
      seeds.advance(*head);
    }
  }
}

Copy* WindowSearch::SeedWalk::next() {
  if (taken_ < seeds_.size()) return seeds_[taken_++];
  if (seeds_.size() == decltype(seeds_)::static_capacity) return nullptr;
  while (Copy* victim = walk_.next()) {
    if (!reach_->covers(*victim, now_)) continue;
    ++taken_;
    return seeds_.emplace_back(victim);
  }
  return nullptr;
}

void WindowSearch::SeedWalk::rewind() {
  seeds_.erase(std::remove_if(seeds_.begin(), seeds_.end(), [](const Copy* each) { return each->earmarked; }),
               seeds_.end());
  taken_ = 0;
}

}  // namespace sluice::detail

#include "cache/duel.hpp"

#include <algorithm>

namespace sluice::detail {

void Duel::remember(const Copy& evicted) {
  trail_of(evicted).last_use = evicted.last_use;
  trim_ghosts();
}

void Duel::seat(const Copy& resident) {
  Trail& trail = trail_of(resident);
  trail.last_use = resident.last_use;
  use_in_both(trail, resident.standing == Standing::owner ? Mode::write : Mode::read);
  lru_.moved_bytes = guessing_.moved_bytes = 0;
}

// A datum that comes back within a few tasks is safe by its age alone, which is cheaper to keep.
std::uint64_t Duel::use(const Copy& copy, Mode mode, std::uint64_t now) {
  constexpr std::uint64_t shortest_gap = 8;
  Trail& trail = trail_of(copy);
  const std::uint64_t gap = trail.last_use == 0 ? 0 : now - trail.last_use;
  if (gap >= shortest_gap && !writes(mode)) reloads_ = LruShadow::has(trail) ? 0 : reloads_ + 1;
  trail.last_use = now;
  trail.due = 0;
  use_in_both(trail, mode);
  task_bytes_ += trail.size_bytes;
  if (gap < shortest_gap) return 0;
  expected_.emplace_back(&trail, gap);
  return guessing_leads_ ? gap : 0;
}

// Guessing picks young victims, which take a while to come free. So its shadow does without the room of two
// tasks.
void Duel::end_task(std::uint64_t now) {
  const std::size_t task_bytes = std::exchange(task_bytes_, 0);
  const std::size_t handicap_bytes = std::min(2 * task_bytes, capacity_bytes_ / 4);
  while (lru_.bytes() > std::max(task_bytes, capacity_bytes_)) {
    Trail& victim = lru_.oldest();
    lru_.evict(victim);
    ghosts_.push_back(victim);
    ++ghost_count_;
  }
  while (guessing_.bytes() > std::max(task_bytes, capacity_bytes_ - handicap_bytes)) {
    guessing_.evict(guessing_.victim(now));
  }
  for (const auto& [trail, gap] : expected_) guessing_.expect(*trail, now + gap);
  expected_.clear();
  trim_ghosts();
  choose_leader();
}

void Duel::forget(const Datum& datum) noexcept {
  if (const auto found = by_datum_.find(&datum); found != by_datum_.end()) erase(*found);
}

// A trail of another size is that of an earlier datum at the same address.
Trail& Duel::trail_of(const Copy& copy) {
  const auto found = by_datum_.find(copy.datum);
  if (found == by_datum_.end()) return add_ghost(copy);
  if (found->size_bytes == copy.size_bytes) return *found;
  erase(*found);
  return add_ghost(copy);
}

SLUICE_RARE Trail& Duel::add_ghost(const Copy& copy) {
  if (by_datum_.size() == buckets_.size()) {
    std::vector<Trails::bucket_type> more(2 * buckets_.size());
    by_datum_.rehash({more.data(), more.size()});
    buckets_.swap(more);
  }
  if (spare_.empty()) spare_.push_back(storage_.emplace_back());
  Trail& trail = spare_.front();
  ghosts_.splice(ghosts_.end(), spare_, spare_.begin());
  ++ghost_count_;
  trail.datum = copy.datum;
  trail.size_bytes = copy.size_bytes;
  trail.last_use = trail.due = 0;
  by_datum_.insert(trail);
  return trail;
}

void Duel::use_in_both(Trail& trail, Mode mode) noexcept {
  if (!LruShadow::has(trail)) {
    ghosts_.erase(ghosts_.iterator_to(trail));
    --ghost_count_;
  }
  lru_.use(trail, mode);
  guessing_.use(trail, mode);
}

void Duel::erase(Trail& trail) noexcept {
  if (!LruShadow::has(trail)) {
    ghosts_.erase(ghosts_.iterator_to(trail));
    --ghost_count_;
  }
  lru_.drop(trail);
  guessing_.drop(trail);
  by_datum_.erase(by_datum_.iterator_to(trail));
  spare_.push_front(trail);
}

// Guessing saves little on a loop that is many times the pool.
void Duel::trim_ghosts() noexcept {
  constexpr std::size_t always_kept = 4096;
  constexpr std::size_t for_each_resident = 4;
  while (ghost_count_ > always_kept && ghost_count_ > for_each_resident * (trails() - ghost_count_)) {
    guessing_.evict(ghosts_.front());
    erase(ghosts_.front());
  }
}

// A near tie goes to LRU, which is cheaper to follow. But while LRU reloads all that is read, there is
// nothing to lose, and waiting for the first hit to tell the shadows apart would waste a pass of the loop.
void Duel::choose_leader() noexcept {
  constexpr std::uint64_t remembered_pools = 8;
  constexpr std::uint64_t margin_share = 128;
  constexpr std::size_t thrashing_reloads = 16;
  if (std::min(lru_.moved_bytes, guessing_.moved_bytes) / remembered_pools > capacity_bytes_) {
    lru_.moved_bytes /= 2;
    guessing_.moved_bytes /= 2;
  }
  const std::uint64_t margin_bytes = lru_.moved_bytes / margin_share + 1;
  guessing_leads_ =
      guessing_.moved_bytes + (reloads_ >= thrashing_reloads ? 0 : margin_bytes) <= lru_.moved_bytes;
}

}  // namespace sluice::detail

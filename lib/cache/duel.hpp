// Adaptive eviction. LRU reloads all of a loop that nearly fits, and expecting each datum back after the same
// gap as last time does far worse on well-blocked code. So both run as shadow caches, and the pool follows
// whichever has lately moved less.
#pragma once

#include <boost/intrusive/unordered_set.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "cache/copy.hpp"
#include "cache/shadows.hpp"

namespace sluice::detail {

// It keeps a trail for what LRU would hold, and for a bounded number of *ghosts* that it would have evicted.
// Any function that is not noexcept may throw std::bad_alloc, and the duel must then be abandoned.
class Duel {
 public:
  explicit Duel(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // Before the first task, for what the pool has just evicted, and then for what it has, oldest first.
  void remember(const Copy& evicted);
  void seat(const Copy& resident);

  // One datum of the task that is being admitted at `now`. Returns in how many admissions it is expected
  // back, or 0 if it is better ranked by age.
  std::uint64_t use(const Copy& copy, Mode mode, std::uint64_t now);
  void end_task(std::uint64_t now);
  // For a value that has gone, or has changed elsewhere.
  void forget(const Datum& datum) noexcept;

  [[nodiscard]] std::size_t trails() const noexcept { return by_datum_.size(); }

 private:
  struct Key {
    using type = const Datum*;  // NOLINT(readability-identifier-naming): Boost's name.
    type operator()(const Trail& trail) const noexcept { return trail.datum; }
  };
  struct Hash {
    std::size_t operator()(const Datum* datum) const noexcept {
      return reinterpret_cast<std::uintptr_t>(datum) / sizeof(Datum);
    }
  };
  using Trails = bi::unordered_set<Trail, bi::key_of_value<Key>, bi::hash<Hash>, bi::power_2_buckets<true>>;

  Trail& trail_of(const Copy& copy);
  Trail& add_ghost(const Copy& copy);
  void use_in_both(Trail& trail, Mode mode) noexcept;
  void erase(Trail& trail) noexcept;
  void trim_ghosts() noexcept;
  void choose_leader() noexcept;

  const std::size_t capacity_bytes_;
  std::deque<Trail> storage_;
  List<Trail, ByAge> spare_;
  List<Trail, ByAge> ghosts_;
  std::size_t ghost_count_ = 0;
  std::vector<Trails::bucket_type> buckets_ = std::vector<Trails::bucket_type>(64);
  Trails by_datum_{{buckets_.data(), buckets_.size()}};

  LruShadow lru_;
  GuessingShadow guessing_;
  std::vector<std::pair<Trail*, std::uint64_t>> expected_;  // Those of the current task, with their gaps.
  std::size_t task_bytes_ = 0;
  std::size_t reloads_ = 0;  // How many data in a row have been read after LRU had evicted them.
  bool guessing_leads_ = false;
};

}  // namespace sluice::detail

#pragma once

#include <cstdint>

#include "cache/copy.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

struct ByNextUse;
struct Rack;
struct Unsorted;
struct WorthCleaning;

struct Hint : Berth, SetHook<ByNextUse>, LooseHook<Unsorted>, LooseHook<WorthCleaning> {
  Hint(Copy& of, Rack& on) noexcept : copy(of), rack(on) {}

  Copy& copy;
  Rack& rack;
  Position next_use = never;
  Position sorted_next_use = never;
  std::uint64_t sorted_last_use = 0;
};

// The copy must be hinted.
inline Hint& hint_of(const Copy& copy) noexcept { return static_cast<Hint&>(*copy.berth); }

// The copies that carry a next use, farthest first, and among equals least recently used first. Changes are
// only noted, and are sorted in when a victim is wanted, so that a device with room to spare pays nothing for
// the order. A copy that is held stays out of it, so that no search has to step over the caller's grants.
class Hints {
  struct Farther {
    bool operator()(const Hint& a, const Hint& b) const noexcept {
      if (a.sorted_next_use != b.sorted_next_use) return a.sorted_next_use > b.sorted_next_use;
      return a.sorted_last_use < b.sorted_last_use;
    }
  };

 public:
  using Index = Multiset<Hint, ByNextUse, Farther>;

  void note_changed(Hint& hint) noexcept {
    if (!hint.LooseHook<Unsorted>::is_linked()) unsorted_.push_back(hint);
  }

  void unindex(Hint& hint) {
    if (hint.SetHook<ByNextUse>::is_linked()) index_.erase(Index::s_iterator_to(hint));
  }

  Index& sorted() {
    if (!unsorted_.empty()) sort();
    return index_;
  }

 private:
  SLUICE_RARE void sort() {
    unsorted_.clear_and_dispose([&](Hint* hint) {
      unindex(*hint);
      if (hint->copy.holds > 0) return;
      hint->sorted_next_use = hint->next_use;
      hint->sorted_last_use = hint->copy.last_use;
      index_.insert(*hint);
    });
  }

  Index index_;
  LooseList<Hint, Unsorted> unsorted_;
};

}  // namespace sluice::detail

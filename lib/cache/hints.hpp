#pragma once

#include <cstdint>

#include "cache/copy.hpp"
#include "support/recycler.hpp"

namespace sluice::detail {

struct ByNextUse;
struct Unsorted;
struct WorthCleaning;

struct Hint : SetHook<ByNextUse>, LooseHook<Unsorted>, LooseHook<WorthCleaning> {
  explicit Hint(Copy& of) noexcept : copy(of) {}

  Copy& copy;
  Position next_use = never;
  Position sorted_next_use = never;
  std::uint64_t sorted_last_use = 0;
};

// The copies that carry a next use, farthest first, and among equals least recently used first. Changes are
// only noted, and are sorted in when a victim is wanted, so that a device with room to spare pays nothing for
// the order.
class Hints {
  struct Farther {
    bool operator()(const Hint& a, const Hint& b) const noexcept {
      if (a.sorted_next_use != b.sorted_next_use) return a.sorted_next_use > b.sorted_next_use;
      return a.sorted_last_use < b.sorted_last_use;
    }
  };

 public:
  using Index = Multiset<Hint, ByNextUse, Farther>;

  void set(Copy& copy, Position next_use) {
    if (!copy.hint) copy.hint = &storage_.make(copy);
    copy.hint->next_use = next_use;
    if (!copy.hint->LooseHook<Unsorted>::is_linked()) unsorted_.push_back(*copy.hint);
  }

  void clear(Copy& copy) {
    if (copy.hint) destroy(*std::exchange(copy.hint, nullptr));
  }

  Index& sorted() {
    unsorted_.clear_and_dispose([&](Hint* hint) {
      unindex(*hint);
      hint->sorted_next_use = hint->next_use;
      hint->sorted_last_use = hint->copy.last_use;
      index_.insert(*hint);
    });
    return index_;
  }

 private:
  SLUICE_RARE void destroy(Hint& hint) {
    unindex(hint);
    storage_.destroy(hint);
  }
  void unindex(Hint& hint) {
    if (hint.SetHook<ByNextUse>::is_linked()) index_.erase(Index::s_iterator_to(hint));
  }

  Recycler<Hint> storage_;
  Index index_;
  LooseList<Hint, Unsorted> unsorted_;
};

}  // namespace sluice::detail

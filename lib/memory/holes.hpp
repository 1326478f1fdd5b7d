#pragma once

#include <cstddef>
#include <tuple>

#include "memory/zones.hpp"

namespace sluice::detail {

struct BySize;
struct ByZone;

struct Hole : Extent, SetHook<BySize>, SetHook<ByZone> {
  Zone zone = Zones::outside;
};

// An index of holes, by size. A hole must not change while it is in here. The lookups give null if there is
// no such hole.
class Holes {
 public:
  void insert(Hole& hole, Zone zone) {
    hole.zone = zone;
    by_size_.insert(hole);
    if (zone != Zones::outside) by_zone_.insert(hole);
  }
  void erase(Hole& hole) {
    by_size_.erase(by_size_.iterator_to(hole));
    if (hole.zone != Zones::outside) by_zone_.erase(by_zone_.iterator_to(hole));
  }

  [[nodiscard]] std::size_t size() const noexcept { return by_size_.size(); }

  // The smallest that is large enough.
  Hole* best_fit(std::size_t size_bytes) {
    const auto found = by_size_.lower_bound({size_bytes, 0});
    return found == by_size_.end() ? nullptr : &*found;
  }
  Hole* find(std::size_t offset, std::size_t size_bytes) {
    const auto found = by_size_.find({size_bytes, offset});
    return found == by_size_.end() ? nullptr : &*found;
  }
  Hole* largest() { return by_size_.empty() ? nullptr : &*by_size_.rbegin(); }

  // The same for one zone, which is not Zones::outside.
  Hole* best_fit(std::size_t size_bytes, Zone zone) {
    const auto found = by_zone_.lower_bound({zone, size_bytes, 0});
    return found == by_zone_.end() || found->zone != zone ? nullptr : &*found;
  }
  Hole* largest(Zone zone) {
    const auto after = by_zone_.lower_bound({zone + 1, 0, 0});
    return after == by_zone_.begin() || std::prev(after)->zone != zone ? nullptr : &*std::prev(after);
  }
  // Calls `visit` for those that are partly inside the range, which are two at most.
  template <class Visit>
  void for_each_astride(const Range& range, Visit visit) {
    for (auto hole = by_zone_.begin(); hole != by_zone_.end() && hole->zone == Zones::astride; ++hole) {
      if (range.touches(*hole)) visit(*hole);
    }
  }

 private:
  struct SizeKey {
    using type = std::tuple<std::size_t, std::size_t>;  // NOLINT(readability-identifier-naming): Boost's name
    type operator()(const Hole& hole) const noexcept { return {hole.size_bytes, hole.offset}; }
  };
  struct ZoneKey {
    using type = std::tuple<Zone, std::size_t, std::size_t>;  // NOLINT(readability-identifier-naming)
    type operator()(const Hole& hole) const noexcept { return {hole.zone, hole.size_bytes, hole.offset}; }
  };

  bi::multiset<Hole, bi::base_hook<SetHook<BySize>>, bi::key_of_value<SizeKey>> by_size_;
  bi::multiset<Hole, bi::base_hook<SetHook<ByZone>>, bi::key_of_value<ZoneKey>> by_zone_;
};

}  // namespace sluice::detail

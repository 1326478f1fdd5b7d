#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include "coherence/region.hpp"

namespace sluice::detail {

// The homes of a context's data, indexed so that one that shares a byte with a region is found in a logarithm
// of steps. The *class* of a length is its bit width. Not thread-safe.
//
// A contiguous home is listed by address, with those whose size is of its class, which bounds how far back an
// overlapping one can begin. Tiles interleave, so their addresses say little. They are listed by column, in
// *bands* of tiles that have one pitch, are of about one shape, and begin within about a span of each other.
class Homes {
 public:
  // Its home must not be empty.
  void add(Datum& datum);
  void remove(Datum& datum) noexcept;
  // A datum that still uses a byte of `region`, or null. Those in the way that have let go are removed.
  const Datum* occupant(const Region& region);

 private:
  // By address, or for a tile by column.
  struct Lower {
    static std::uintptr_t key(const Datum& datum) noexcept {
      const Region region = Region::of(datum);
      return region.layout.rows > 1 ? region.begin % region.layout.pitch_bytes : region.begin;
    }
    static std::uintptr_t key(std::uintptr_t key) noexcept { return key; }
    bool operator()(const auto& a, const auto& b) const noexcept { return key(a) < key(b); }
  };
  using Data = Multiset<Datum, ByHomeAddress, Lower>;

  struct BandName {
    static BandName of(const Region& tile) noexcept;
    auto operator<=>(const BandName&) const = default;

    std::uintptr_t number = 0;  // Of the address, in units of the longest span of its class.
    std::size_t pitch_bytes = 0;
    std::size_t row_class = 0;
  };
  struct Band {
    Data tiles;
    std::uintptr_t begin = UINTPTR_MAX;  // These two enclose every tile that it has had.
    std::uintptr_t end = 0;
  };
  using Bands = std::map<BandName, Band>;

  static const Datum* search(Data& data, std::uintptr_t first_key, std::uintptr_t end_key,
                             const Region& region);
  static const Datum* search(const BandName& name, Band& band, const Region& region);

  // Both by the class of the span.
  std::array<Data, 64> contiguous_;
  std::array<Bands, 64> bands_;
};

}  // namespace sluice::detail

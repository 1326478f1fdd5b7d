#pragma once

#include <array>
#include <bitset>
#include <memory>

#include "graph/order/sweep.hpp"

namespace sluice::graph::detail {

// The ways to make a sweep.
enum class Way : std::uint8_t {
  program,
  early_levels,
  late_levels,
  cones,
  cones_backwards,
  mirrored_cones,
  turned,
  turned_pushed,
  turned_backwards,
  turned_twice,
  flood,
  flood_turned,
  far_flood,
  flood_pushed,
  flood_turned_twice,
};
inline constexpr std::size_t way_count = static_cast<std::size_t>(Way::flood_turned_twice) + 1;

using Ways = std::bitset<way_count>;
constexpr Ways just(std::same_as<Way> auto... ways) { return ((1U << static_cast<unsigned>(ways)) | ...); }
inline constexpr Ways all_ways{(1U << way_count) - 1};

// Makes the sweeps of one part, each at most once.
class Sweeper {
 public:
  Sweeper(const Part& part, Bytes capacity);

  // The different sweeps that these ways give, least overflow first. It stops at one that fits.
  std::vector<const Sweep*> sweeps(Ways ways);
  // The first way that gave it.
  [[nodiscard]] Ways way_of(const Sweep& sweep) const;
  // Frees all but these. No more may be asked for.
  void keep_only(std::span<const Sweep* const> wanted);

 private:
  const Sweep& get(Way way);
  Order make(Way way);
  const Order& first_flood();

  const Part& part_;
  const Bytes capacity_;
  Rows<Index> successors_;
  Order first_flood_;
  std::array<std::unique_ptr<Sweep>, way_count> made_;  // Empty for a way that gave the same as another.
  std::array<const Sweep*, way_count> known_{};
};

}  // namespace sluice::graph::detail

// A size and a tile that suit a device.
#pragma once

#include <cstddef>
#include <optional>

#include "dense/problem.hpp"

namespace sluice::dense {

struct Rates {
  double flops_per_second;
  double link_bytes_per_second;
};

// What a short trial finds.
struct Trial {
  Rates rates;
  int tile;  // The least whose product is long beside its launch.
  std::size_t free_bytes;
};
// Throws Error.
Trial try_device(tools::Kind kind);

struct Shape {
  int n;
  int tile;
};

struct Limits {
  double seconds;
  std::size_t data_bytes;
  std::optional<int> n = {};  // What the user chose.
  std::optional<int> tile = {};
};

// The largest problem within the limits, up to the size at which a fast card reaches its full rate.
Shape fit(const Algorithm& algorithm, const Trial& trial, const Limits& limits);

// What the matrices may take of the host's memory.
std::size_t host_room_bytes();

}  // namespace sluice::dense

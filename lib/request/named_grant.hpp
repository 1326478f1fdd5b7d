#pragma once

#include <cstddef>
#include <vector>

namespace sluice::detail {

class Datum;
class Venue;

// A grant on a device, which some request says that its caller holds. Held copies never move, so this can say
// where they are to threads that lack the device's token. It outlives the grant if it has to.
struct NamedGrant {
  struct Piece {
    const Datum* datum = nullptr;
    std::size_t offset = 0;
    std::size_t size_bytes = 0;
  };

  Venue* device = nullptr;
  std::size_t tenant = 0;
  std::vector<Piece> pieces = {};

  // Guarded by the lock of the Ties.
  std::size_t waiters = 0;
  bool is_released = false;
};

}  // namespace sluice::detail
